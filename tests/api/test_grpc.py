import itertools
import random

import grpc
import pytest
from google.protobuf.struct_pb2 import Struct, Value

from legato import Client
from legato.audio.formats import Encoding
from legato.v1 import speech_pb2 as pb
from legato.v1.speech_pb2_grpc import SpeechStub
from tests.support.api import PATIENCE_S, await_no_streams
from tests.support.sound import decibels, decode

Live = pb.SynthesizeLiveRequest
END, FLUSH, CANCEL = Live(end=pb.End()), Live(flush=pb.Flush()), Live(cancel=pb.Cancel())


@pytest.fixture(scope="module")
def channel(piper_server):
    with grpc.insecure_channel(piper_server.grpc_address) as channel:
        yield channel


@pytest.fixture(scope="module")
def stub(channel):
    return SpeechStub(channel)


def synthesize(stub, text="Hello there.", **options):
    return stub.Synthesize(pb.SynthesizeRequest(text=text, options=options), timeout=PATIENCE_S)


def failure(call):
    with pytest.raises(grpc.RpcError) as raised:
        list(call)
    return raised.value.code(), dict(raised.value.trailing_metadata()).get("legato-param")


def test_messages_state_their_format_and_offset(stub):
    call = synthesize(stub, "Hello there. Bye.", seed=5, format={"sample_rate": 16_000})
    *messages, last = call
    audio = [message.audio for message in messages]
    offsets = [0, *itertools.accumulate(len(piece.data) // 2 for piece in audio)]
    assert [*(piece.sample_offset for piece in audio), last.finished.samples] == offsets
    assert {(piece.format.encoding, piece.format.sample_rate) for piece in audio} == {
        (pb.ENCODING_PCM, 16_000)
    }
    assert {piece.segment for piece in audio} == {0, 1}
    assert (last.finished.outcome, last.finished.seed) == (pb.OUTCOME_COMPLETE, 5)
    assert dict(call.trailing_metadata())["legato-request-id"] == last.finished.request_id


@pytest.mark.parametrize("encoding", Encoding)
def test_messages_join_into_one_file(stub, encoding):
    *messages, last = synthesize(
        stub, format={"encoding": f"ENCODING_{encoding.name}", "sample_rate": 48_000}
    )
    heard = decode(b"".join(message.audio.data for message in messages), encoding.value, 48_000)
    assert 0 <= len(heard) // 2 - last.finished.samples < 2400


def test_a_flush_brings_out_what_the_resampler_holds(piper_server):
    options = {"seed": 1, "format": "mulaw", "sample_rate": 8000}
    with Client(piper_server.grpc_address) as client:
        with client.live(**options) as live:
            live.push("One moment")
            live.flush()
            flushed = b"".join(chunk.data for chunk in live.until_flushed())
            live.end()
            assert b"".join(chunk.data for chunk in live) == b""
        assert len(flushed) >= len(client.synthesize("One moment", **options).read())


def test_closing_the_request_stream_means_end(stub):
    assert list(stub.SynthesizeLive(iter([Live(text="Hi")])))[-1].finished.outcome == pb.OUTCOME_COMPLETE


def test_cancel_works_after_end(piper_server, stub):
    requests = [Live(text="This goes on for a good while. " * 3000), END, CANCEL]
    assert list(stub.SynthesizeLive(iter(requests)))[-1].finished.outcome == pb.OUTCOME_CANCELLED
    await_no_streams(piper_server)


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"format": {"encoding": 99}}, "format"),
        ({"format": {"sample_rate": 7}}, "sample_rate"),
        ({"split": 99}, "split"),
        ({"speed": float("nan")}, "speed"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
        ({"extra_params": Struct(fields={"noise_w": Value(number_value=float("inf"))})}, "extra_params"),
        ({"references": [{"audio": b"RIFF"}]}, "ref_audio"),
        ({"text": ""}, "text"),
        ({"references": [{}] * 100_001}, "references"),
    ],
)
def test_a_bad_option_is_refused_by_name(stub, options, param):
    assert failure(synthesize(stub, **options)) == (grpc.StatusCode.INVALID_ARGUMENT, param)


def test_bytes_that_are_no_message_fail_their_call_alone(piper_server, channel, stub):
    call = channel.stream_stream("/legato.v1.Speech/SynthesizeLive")
    long_text = Live(text="This goes on for a good while. " * 3000).SerializeToString()
    for requests in ([b"\xff\xff\xff"], [long_text, b"\x12\x02\xff\xfe"]):
        assert failure(call(iter(requests), timeout=PATIENCE_S))[0] == grpc.StatusCode.INVALID_ARGUMENT
    await_no_streams(piper_server)
    assert list(synthesize(stub))[-1].HasField("finished")


OPTIONS = Live(options={"max_new_tokens": 3})
MESSAGES = [
    *(Live(text=text) for text in ("Hi. ", "Go", "", " ", "🎉", "\0")),
    FLUSH,
    FLUSH,
    END,
    CANCEL,
    OPTIONS,
    Live(),
]


def allowed_endings(requests):
    """A stream that has had its `end` may finish before the server reads what wrongly follows."""
    allowed, ended = set(), False
    for index, request in enumerate([*requests, None]):
        kind = "end" if request is None else request.WhichOneof("message")
        if kind == "cancel":
            return allowed | {"cancelled"}
        if request is None and ended:
            break
        if kind is None or ended or (kind == "options" and index):
            return allowed | {"invalid"}
        if kind == "end":
            ended = True
            allowed = {"spoken" if any(sent.text.strip() for sent in requests[:index]) else "invalid"}
    return allowed


@pytest.mark.parametrize("seed", range(10))
def test_messages_in_any_order_end_their_own_stream_properly(piper_server, stub, seed):
    def pcm(call):
        return b"".join(message.audio.data for message in call)

    rng = random.Random(seed)
    bystander = synthesize(stub, seed=1)
    for _ in range(10):
        requests = [OPTIONS] * rng.randint(0, 1) + rng.choices(MESSAGES, k=rng.randint(0, 6))
        try:
            *earlier, last = stub.SynthesizeLive(iter(requests), timeout=PATIENCE_S)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.INVALID_ARGUMENT, requests
            ending = "invalid"
        else:
            assert [message.HasField("finished") for message in [*earlier, last]] == [False] * len(
                earlier
            ) + [True]
            ending = "cancelled" if last.finished.outcome == pb.OUTCOME_CANCELLED else "spoken"
        assert ending in allowed_endings(requests), requests
    assert decibels(pcm(bystander), pcm(synthesize(stub, seed=1))) > 60
    await_no_streams(piper_server)
