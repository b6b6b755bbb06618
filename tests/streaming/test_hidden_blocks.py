"""Unclosed blocks on a live stream, through the real services in virtual time."""

import asyncio
import json
import logging
import threading

import pytest

from benchmarks.simulation.server import run
from legato.contract.capabilities import Capabilities
from legato.text import Reader, numbers
from legato_gateway.request import Finished, Flushed, Outcome, SegmentStarted, SpeechOptions
from legato_gateway.session.inbox import Inbox
from tests.support.simulated import Small, answer, say


def spoken(events):
    return [event.text for event in events if isinstance(event, SegmentStarted) and event.text]


@pytest.mark.parametrize(
    ("block", "silence_s", "ends"),
    [("<style>p {", 2.5, False), ("<style>p {", 3.1, True), ("<!-- a", 3.1, True), ("<think>So", 60, False)],
)
def test_a_silence_ends_markup_but_never_reasoning(block, silence_s, ends):
    async def script(server):
        async with server.target.open() as speech:
            speech.push(f"Hello. {block}")
            speech.flush()
            await asyncio.sleep(silence_s)
            first, second = await answer(speech), await say(speech, "Go on.")
            speech.end()
            return first, second, await answer(speech)

    first, second, last = run(Small(), script)
    dropped = len(block) if ends else len(f"{block}Go on.")
    assert (spoken(first), first[-1]) == (["Hello."], Flushed(len(block)))
    assert (spoken(second), second[-1]) == ((["Go on."], Flushed()) if ends else ([], Flushed(dropped)))
    assert last[-1] == Finished(Outcome.COMPLETE, dropped)


def test_the_turn_log_says_what_was_dropped(caplog, monkeypatch):
    async def script(server):
        with server.target.gateway.call() as call, call.speak(SpeechOptions()) as speech:
            await say(speech, "Hello. <think>So")
            call.interrupt()
            speech = call.utterance
            speech.push("Go on.")
            speech.end()
            await speech.task

    monkeypatch.setattr(logging.getLogger("legato_gateway_turns"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "legato_gateway_turns"):
        run(Small(), script)
    turns = [json.loads(record.message) for record in caplog.records if record.name == "legato_gateway_turns"]
    assert [turn["dropped_chars"] for turn in turns] == [len("<think>So"), 0]


def test_pages_of_markup_do_not_keep_the_event_loop_from_other_streams():
    async def script(server):
        async with server.target.open() as speech:
            speech.push("<b>" * 10_000 + "Go on.")
            speech.end()
            iterations = 0
            while speech._inbox.pending_chars > 100:
                await asyncio.sleep(0)
                iterations += speech._inbox.pending_chars < 25_000
            return iterations, await answer(speech)

    iterations, events = run(Small(), script)
    assert iterations > 3 and spoken(events) == ["Go on."]


async def test_a_grammar_is_loaded_off_the_event_loop(monkeypatch):
    build, threads = numbers._build, []
    monkeypatch.setattr(numbers, "_loaded", {})
    monkeypatch.setattr(numbers, "_build", lambda tag: threads.append(threading.get_ident()) or build(tag))
    inbox, changed = Inbox(100), asyncio.Event()
    inbox.read_with(Reader(Capabilities(300)))
    inbox.push("Das ist nicht 21 und ich bin hier.")
    inbox.end()
    inbox.on_change = changed.set
    while (segment := inbox.peek()) is None:
        changed.clear()
        await changed.wait()
    assert "einundzwanzig" in segment.text
    assert len(threads) == 1 and threads != [threading.get_ident()]
