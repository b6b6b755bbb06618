import asyncio
import threading

import pytest

import legato
from legato import AsyncClient, InvalidRequestError, Outcome, OverloadedError, UnavailableError
from legato.transport.rpc import abort
from legato.v1 import speech_pb2 as pb
from tests.support.scripted_speech import RATE, audio, finished

ERRORS = [kind for kind in legato.LegatoError.__subclasses__() if kind.__name__ in legato.__all__]


async def echo(requests, context):
    """Sends each piece of text back as its audio."""
    async for request in requests:
        match request.WhichOneof("message"):
            case "text":
                yield audio(request.text.encode())
            case "flush":
                yield {"flushed": pb.Flushed()}
            case "end":
                yield finished(1)
                return
    await asyncio.Event().wait()


def test_chunks_arrive_in_order_and_the_result_follows(scripted, client):
    scripted.play(audio(b"aabb"), audio(b"cc", offset=2), finished(3))
    with client.synthesize("Hello.") as stream:
        with pytest.raises(RuntimeError, match="no result yet"):
            _ = stream.result
        chunks = [(chunk.pcm, chunk.sample_rate, chunk.offset) for chunk in stream]
    assert chunks == [(b"aabb", RATE, 0), (b"cc", RATE, 2)]
    result = stream.result
    assert (result.outcome, result.samples, result.seed, result.request_id) == (Outcome.COMPLETE, 3, 7, "r1")
    assert result.duration_s == 3 / RATE
    assert result.first_audio_s > 0
    assert not result.capped


def test_a_capped_stream_is_flagged(scripted, client):
    scripted.play(audio(b"aa"), finished(1, pb.OUTCOME_CAPPED))
    stream = client.synthesize("Hello.")
    assert stream.read() == b"aa"
    assert stream.result.capped


def test_a_stream_that_stops_without_finishing_is_an_error(scripted, client):
    scripted.play(audio(b"aa"))
    stream = client.synthesize("Hello.")
    with pytest.raises(UnavailableError, match="before the speech was finished"):
        stream.read()
    with pytest.raises(UnavailableError):
        _ = stream.result


def test_a_stream_that_finishes_without_audio_is_an_error(scripted, client):
    scripted.play(finished(0))
    with pytest.raises(legato.SynthesisError, match="without any audio"):
        client.synthesize("Hello.").read()


def test_encoded_audio_is_not_passed_off_as_pcm(scripted, client):
    scripted.play(audio(b"ID3", encoding=pb.ENCODING_MP3), finished(1))
    (chunk,) = client.synthesize("Hello.", format="mp3")
    assert (chunk.data, chunk.format) == (b"ID3", "mp3")
    with pytest.raises(ValueError, match="mp3"):
        _ = chunk.pcm


def test_leaving_the_block_cancels_the_call(scripted, client):
    scripted.play(audio(b"aa"), audio(b"bb"), then_wait=True)
    with client.synthesize("Hello.") as stream:
        next(stream)
    assert scripted.hung_up.wait(60)
    assert list(stream) == []
    assert (stream.result.outcome, stream.result.samples) == (Outcome.CANCELLED, 1)


@pytest.mark.parametrize("how", ["cancel", "close"])
def test_a_waiting_reader_is_released(scripted, client, how):
    scripted.play(audio(b"aa"), then_wait=True)
    stream = client.synthesize("Hello.")
    next(stream)
    threading.Timer(0.05, stream.cancel if how == "cancel" else client.close).start()
    assert list(stream) == []
    assert stream.result.outcome is Outcome.CANCELLED


def test_errors_keep_their_type_field_and_hint(scripted, client):
    for kind in ERRORS:

        async def fail(request, context, kind=kind):
            yield audio(b"aa")
            await abort(context, kind("no ☃", param="voice", retry_after_s=1.5))

        scripted.script = fail
        with pytest.raises(kind) as raised:
            client.synthesize("Hello.").read()
        assert (str(raised.value), raised.value.param, raised.value.retry_after_s) == ("no ☃", "voice", 1.5)
    assert len(ERRORS) == 10


def test_a_deadline_is_a_retryable_error(scripted, client):
    scripted.play(then_wait=True)
    with pytest.raises(legato.TimedOutError) as raised:
        client.synthesize("Hello.", timeout_s=0.1).read()
    assert raised.value.retryable


def test_a_refusal_is_reported_as_such_while_text_is_still_going_out(scripted, client):
    async def refuse(requests, context):
        await anext(aiter(requests))
        await abort(context, OverloadedError("full", retry_after_s=2))
        yield

    scripted.script = refuse
    for _ in range(60):
        with pytest.raises(OverloadedError):
            client.synthesize(["word "] * 200).read()


def test_a_live_stream_takes_turns(scripted, client):
    scripted.script = echo
    with client.live() as stream:
        assert list(stream.until_flushed()) == []
        for turn in (["aa", "bb"], ["cc"]):
            for piece in turn:
                stream.push(piece)
            stream.flush()
            assert [chunk.pcm.decode() for chunk in stream.until_flushed()] == turn
        stream.push("dd")
        stream.end()
        stream.end()
        assert stream.read() == b"dd"
    assert stream.result.outcome is Outcome.COMPLETE


@pytest.mark.parametrize(("stop", "cause"), [("end", "after end"), ("cancel", "cancelled")])
def test_text_after_the_end_is_an_error(scripted, client, stop, cause):
    scripted.script = echo
    with client.live() as stream:
        getattr(stream, stop)()
        with pytest.raises(InvalidRequestError, match=cause):
            stream.push("late")
        with pytest.raises(InvalidRequestError, match=cause):
            stream.flush()


def test_a_failing_source_of_text_fails_the_stream(scripted, client):
    def pieces():
        yield "aa"
        raise KeyError("the language model broke")

    scripted.script = echo
    with pytest.raises(KeyError, match="broke"):
        client.synthesize(pieces()).read()


def test_audio_comes_before_a_slow_source_has_ended(scripted):
    heard = threading.Event()

    def pieces():
        yield "aa"
        assert heard.wait(60)
        yield "bb"

    scripted.script = echo
    with legato.Client(scripted.address) as client, client.synthesize(pieces()) as stream:
        assert next(stream).pcm == b"aa"
        heard.set()
        assert stream.read() == b"bb"


async def test_leaving_the_block_stops_an_async_source(scripted):
    stopped = asyncio.Event()

    async def pieces():
        try:
            yield "aa"
            await asyncio.Event().wait()
        finally:
            stopped.set()

    scripted.script = echo
    async with AsyncClient(scripted.address) as client, client.synthesize(pieces()) as stream:
        assert (await anext(stream)).pcm == b"aa"
    await asyncio.wait_for(stopped.wait(), 60)


async def test_cancelling_the_reading_task_is_not_swallowed(scripted):
    scripted.play(audio(b"aa"), then_wait=True)
    async with AsyncClient(scripted.address) as client:
        stream = client.synthesize("Hello.")
        await anext(stream)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(stream.read(), 0.05)
        assert await asyncio.to_thread(scripted.hung_up.wait, 60)


def test_an_async_client_outlives_an_event_loop(scripted):
    async def speak():
        return await client.synthesize("Hello.").read()

    scripted.play(audio(b"aa"), finished(1))
    client = AsyncClient(scripted.address)
    assert [asyncio.run(speak()), asyncio.run(speak())] == [b"aa", b"aa"]
