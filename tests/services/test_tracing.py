"""Traces, as a receiver that is built from OpenTelemetry's own protocol package gets them."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from legato.v1 import speech_pb2, speech_pb2_grpc
from tests.support.deployments import FAKE_ENV, deploy_file
from tests.support.servers import serve

TRACES = {"http": "a1" * 16, "grpc": "b2" * 16}
PARENT = "c3" * 8


class Receiver(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        for group in request.resource_spans:
            (service,) = (a.value.string_value for a in group.resource.attributes if a.key == "service.name")
            self.spans += [(service, span) for scope in group.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


@contextlib.contextmanager
def receiving():
    server, receiver = grpc.server(ThreadPoolExecutor(2)), Receiver()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(receiver, server)
    url = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield receiver, {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    finally:
        server.stop(None)


@pytest.mark.slow
def test_a_clients_trace_holds_all_three_services_and_no_text(tmp_path):
    text = "A private matter."
    with receiving() as (receiver, env), serve(deploy_file(tmp_path, "fake"), env=FAKE_ENV | env) as server:
        for header in (f"00-{TRACES['http']}-{PARENT}-01", "not a traceparent"):
            url, headers = f"{server.http_url}/v1/audio/speech", {"traceparent": header}
            httpx.post(url, json={"input": text}, headers=headers, timeout=120).raise_for_status()
        with grpc.insecure_channel(server.grpc_address) as channel:
            metadata = [("traceparent", f"00-{TRACES['grpc']}-{PARENT}-01")]
            request = speech_pb2.SynthesizeRequest(text=text)
            assert list(speech_pb2_grpc.SpeechStub(channel).Synthesize(request, metadata=metadata))

    assert len({span.trace_id for _, span in receiver.spans}) == 3
    for trace_id in TRACES.values():
        spans = {service: span for service, span in receiver.spans if span.trace_id.hex() == trace_id}
        turn = spans.pop("legato-gateway")
        assert turn.parent_span_id.hex() == PARENT
        parents = {service: span.parent_span_id for service, span in spans.items()}
        assert parents == {"legato-talker": turn.span_id, "legato-code2wav": turn.span_id}
    assert "private" not in str(receiver.spans)
