"""The three services as separate commands, with a gRPC proxy on each link that can watch, hold or cut it."""

import contextlib
import queue
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc

from legato.transport import rpc
from legato.v1 import stages_pb2 as pb
from tests.support.deployments import FAKE_ENV, deploy_file
from tests.support.servers import free_port, scrape, start

_EXCHANGE = "/legato.v1.Stage/Exchange"


class Tap(grpc.GenericRpcHandler):
    def __init__(self, upstream):
        self._channel = grpc.insecure_channel(upstream, rpc.CHANNEL_OPTIONS)
        self._server = grpc.server(ThreadPoolExecutor(64), [self], options=rpc.SERVER_OPTIONS)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()
        self.reset()

    def reset(self):
        self.requests, self.responses = [], []
        self.on_response = lambda response: False
        """Sees each reply to a turn. It may block, to hold up that turn, or return true to cut the link."""

    def sent(self, kind):
        return [getattr(request, kind) for request in self.requests if request.HasField(kind)]

    def close(self):
        self._server.stop(None)
        self._channel.close()

    def service(self, details):
        is_exchange = details.method == _EXCHANGE

        def record(requests):
            with contextlib.suppress(grpc.RpcError):  # the gateway hung up
                for data in requests:
                    if is_exchange:
                        self.requests += [c for c in pb.ExchangeRequest.FromString(data).commands if c.turn]
                    yield data

        def relay(requests, context):
            headers = [header for header in details.invocation_metadata if header.key.startswith("legato-")]
            call = self._channel.stream_stream(details.method)(record(requests), metadata=headers)
            context.add_callback(call.cancel)
            try:
                yield from self._screen(call, context) if is_exchange else call
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata() or ())
                context.abort(error.code(), error.details())

        return grpc.stream_stream_rpc_method_handler(relay)

    def _screen(self, call, context):
        """Each turn's replies go through `on_response` on a thread of their own. Heartbeats do not."""
        passed, threads = queue.SimpleQueue(), defaultdict(lambda: ThreadPoolExecutor(1))

        def screen(reply):
            if self.on_response(reply):
                passed.put(None)
            else:
                self.responses.append(reply)
                passed.put(reply)

        def sort():
            try:
                for data in call:
                    for reply in pb.ExchangeResponse.FromString(data).replies:
                        threads[reply.turn].submit(screen if reply.turn else passed.put, reply)
            except grpc.RpcError as error:
                passed.put(error)
            finally:
                passed.put(None)  # or a stream that ends cleanly would keep the tests' process from exiting

        threading.Thread(target=sort, daemon=True).start()
        while isinstance(item := passed.get(), pb.Reply):
            yield pb.ExchangeResponse(replies=[item]).SerializeToString()
        if item is not None:
            raise item
        context.abort(grpc.StatusCode.UNAVAILABLE, "cut by the test")


@contextlib.contextmanager
def stage(name, *flags, port=None):
    port, metrics_port = port or free_port(), free_port()
    with start(name, "--port", port, "--metrics-port", metrics_port, *flags, env=FAKE_ENV) as service:
        service.address = f"127.0.0.1:{port}"
        service.metrics = lambda: scrape(f"http://127.0.0.1:{metrics_port}/metrics")
        yield service


@contextlib.contextmanager
def gateway(pipeline, talkers, code2wavs, *flags, **keys):
    with tempfile.TemporaryDirectory() as folder:
        deploy = deploy_file(folder, pipeline, **keys)
        wiring = ["--talker", talkers, "--code2wav", code2wavs, "--grpc-port", 0, "--http-port", 0]
        with start("gateway", deploy, *wiring, *flags, env=FAKE_ENV) as service:
            yield service


@contextlib.contextmanager
def tapped(pipeline, *flags, **keys):
    with contextlib.ExitStack() as stack:
        talker, code2wav = (stack.enter_context(stage(name)) for name in ("talker", "code2wav"))
        taps = [
            stack.enter_context(contextlib.closing(Tap(service.address))) for service in (talker, code2wav)
        ]
        front = stack.enter_context(gateway(pipeline, taps[0].address, taps[1].address, *flags, **keys))
        yield SimpleNamespace(
            gateway=front.await_ready(),
            talker=talker,
            code2wav=code2wav,
            talker_tap=taps[0],
            code2wav_tap=taps[1],
        )


def once(condition):
    """A hook that cuts the call at the first message that meets the condition. `.fired` says if it did."""

    def hook(response):
        if hook.fired or not condition(response):
            return False
        hook.fired = True
        return True

    hook.fired = False
    return hook
