"""The SDK's side of barge-in and word times, against a script."""

import pytest

from legato import Outcome
from legato.v1 import speech_pb2 as pb
from tests.support.scripted_speech import RATE, audio, finished

SECOND = bytes(2 * RATE)


def words(text, *spans, at=0):
    """Each span is a word of `text` and its start; it lasts 0.4 s."""
    found = [(word, start_s, at + text.index(word)) for word, start_s in spans]
    timed = [
        pb.Word(text=word, start_s=start_s, end_s=start_s + 0.4, text_start=place, text_end=place + len(word))
        for word, start_s, place in found
    ]
    return {"words": pb.Words(words=timed)}


def test_a_cancelled_stream_says_what_was_heard(scripted, client):
    text = "🙂 It is **$4.75** today."
    spans = ("It", 0), ("is", 0.4), ("$4.75", 0.8), ("today.", 1.2)
    scripted.play(words(text, *spans), audio(2 * SECOND), then_wait=True)
    stream = client.synthesize(text, word_timestamps=True)
    next(stream)
    stream.cancel()
    assert [word.text for word in stream.words] == ["It", "is", "$4.75", "today."]
    assert [stream.heard_text(at) for at in (0.1, 0.9, 9)] == ["", "It is", "It is **$4.75** today."]


def test_word_times_must_be_asked_for(scripted, client):
    scripted.play(audio(SECOND), finished(RATE))
    with pytest.raises(RuntimeError, match="word_timestamps=True"):
        client.synthesize("Hello.").heard_text(1)


def test_nothing_of_an_interrupted_turn_is_yielded_and_the_next_follows_on(scripted, client):
    first, second = "One two three.", "Go on."

    async def script(requests, context):
        async for request in requests:
            if request.text == first:
                yield words(first, ("One", 0))
                yield audio(SECOND)
                yield words(first, ("two", 1))
                yield audio(SECOND, RATE)
            elif request.HasField("interrupt"):
                yield {"interrupted": pb.Interrupted()}
            elif request.text == second:
                yield words(second, ("Go", 2), ("on.", 2.5), at=len(first))
                yield audio(SECOND, 2 * RATE)
                yield {"flushed": pb.Flushed()}
        yield finished(3 * RATE)

    scripted.script = script
    stream = client.live(word_timestamps=True)
    stream.push(first)
    stream.flush()
    next(stream)
    stream.interrupt()
    stream.push(second)
    stream.flush()
    assert [chunk.offset for chunk in stream.until_flushed()] == [RATE]
    assert [(word.text, word.start_s) for word in stream.words] == [("One", 0), ("Go", 1), ("on.", 1.5)]
    assert (stream.heard_text(2), stream.heard_text(2, since_s=1)) == ("One Go on.", "Go on.")
    stream.end()
    assert stream.read() == b""
    assert (stream.result.outcome, stream.result.samples) == (Outcome.COMPLETE, 2 * RATE)


def test_an_interruption_after_the_end_of_the_text_cancels(scripted, client):
    scripted.play(audio(SECOND), then_wait=True)
    stream = client.live()
    stream.end()
    stream.interrupt()
    assert stream.result.outcome is Outcome.CANCELLED


@pytest.mark.parametrize("forever", [float("inf"), 1e18])
def test_an_endless_timeout_is_none(scripted, connect, forever):
    scripted.play(audio(SECOND), finished(RATE))
    client = connect(scripted.address, connect_timeout_s=forever)
    assert client.synthesize("Hello.", timeout_s=forever).read() == SECOND
