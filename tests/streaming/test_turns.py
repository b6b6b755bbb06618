"""A session's turns, interrupts, limits and drain, through the real services in virtual time."""

import asyncio
import itertools

import pytest
from pytest import approx

from benchmarks.simulation.server import run
from legato.deploy.plan import Limits
from legato.errors import InvalidRequestError, TimedOutError, UnavailableError
from legato_gateway.request import (
    Audio,
    Finished,
    Flushed,
    Interrupted,
    Outcome,
    SpeechOptions,
)
from tests.support.simulated import SENTENCE, Small, answer, audio_s, counter, listen, say


def test_each_turn_is_measured_from_its_first_text_and_when_it_happens():
    async def script(server):
        count, total_s = (counter(f"legato_first_audio_seconds_{part}") for part in ("count", "sum"))
        playbacks, seen = counter("legato_playbacks_total", continuous="true"), []
        async with server.target.open() as speech:
            for _ in range(3):
                speech.push("Wait")
                await asyncio.sleep(2)
                await say(speech, " for it")
                seen.append((count(), playbacks()))
                await asyncio.sleep(10)
            return seen, playbacks(), total_s()

    seen, playbacks, total_s = run(Small(), script)
    assert (seen, playbacks) == ([(1, 0), (2, 1), (3, 2)], 3)
    assert total_s == approx(6.1, abs=0.1)


@pytest.mark.parametrize("after_s", [0, 0.001, 0.004, 0.02, 0.1, 2, 20])
def test_an_interrupt_at_any_moment_drops_the_turn_and_the_next_sounds_the_same(after_s):
    async def script(server):
        async def interrupted(after_s):
            with server.target.gateway.call() as call, call.speak(SpeechOptions(seed=1)) as speech:
                speech.push(f"{SENTENCE} " * 3 + "And a half")
                if after_s:
                    await asyncio.sleep(after_s)
                call.interrupt()
                call.interrupt()
                assert [await answer(call) for _ in range(2)] == [[Interrupted()]] * 2
                await asyncio.sleep(0.2)
                assert server.talker.room == server.decoder.room == 10_000
                return await say(call.utterance, "Go on, then.")

        return await interrupted(after_s), await interrupted(1)

    events, usual = run(Small(), script)
    assert events[0].text == "Go on, then."
    assert audio_s(events) == audio_s(usual) > 0


def test_an_interrupt_after_the_end_is_answered_and_the_call_finishes():
    async def script(server):
        with server.target.gateway.call() as call, call.speak(SpeechOptions()) as speech:
            speech.push(SENTENCE)
            speech.end()
            await asyncio.sleep(0.05)
            call.interrupt()
            return [event async for event in call]

    assert run(Small(), script) == [Interrupted(), Finished(Outcome.COMPLETE)]


def test_a_conversation_outlives_the_limits_on_text_and_idleness_until_it_breaks_one():
    async def script(server):
        async with server.target.open() as speech:
            for _ in range(4):
                await asyncio.sleep(audio_s(await say(speech, SENTENCE)) + 2)
            for _ in range(3):
                speech.push("")
                await asyncio.sleep(2)
            assert (await say(speech, "Still here."))[-1] == Flushed()
            with pytest.raises(TimedOutError, match="no text"):
                await answer(speech)
        async with server.target.open() as speech:
            speech.push(SENTENCE)
            speech.push(SENTENCE)
            with pytest.raises(InvalidRequestError, match="limit"):
                await answer(speech)

    run(Small(plan={"limits": Limits(max_text_chars=100, idle_timeout_s=3)}), script)


def test_a_client_that_does_not_read_is_only_a_few_seconds_behind():
    async def script(server):
        made_s = counter("legato_audio_seconds_total")
        async with server.target.open() as speech:
            speech.push(f"{SENTENCE} " * 8)
            await asyncio.sleep(20)
            ahead_s = made_s()
            return ahead_s, audio_s(await say(speech, ""))

    ahead_s, total_s = run(Small(), script)
    assert 4 < ahead_s < 7 and total_s > 40


@pytest.mark.parametrize(
    ("stage", "method", "name"), [("talker", "step", "talker"), ("decoder", "decode", "code2wav")]
)
def test_the_row_of_a_turn_with_an_underrun_names_the_replica_that_was_late(stage, method, name, monkeypatch):
    rows = []
    monkeypatch.setattr("legato_gateway.session.records._write", rows.append)

    async def script(server):
        await listen(server.target)
        model, steps = getattr(server, stage), itertools.count()
        usual = getattr(model, method)

        def stall_once(work):
            model._process.compute(3.0 * (next(steps) == 1 + (stage == "decoder")))
            return usual(work)

        setattr(model, method, stall_once)
        return await listen(server.target)

    assert not run(Small(), script).continuous
    assert "late_stage" not in rows[0]
    assert (rows[1]["late_stage"], rows[1]["late_replica"]) == (name, f"unix:{name}")


@pytest.mark.parametrize("first", ["Hi.", "😀"])
def test_pauses_do_not_pile_up_for_a_client_that_does_not_read(first):
    async def script(server):
        made_s = counter("legato_audio_seconds_total")
        async with server.target.open() as speech:
            for text in (first, *"😀" * 200):
                speech.push(text)
                speech.flush()
            await asyncio.sleep(2)
            ahead_s = made_s()
            speech.end()
            return ahead_s, audio_s([event async for event in speech])

    ahead_s, total_s = run(Small(), script)
    assert ahead_s < 10 and total_s > 40


def test_a_drain_ends_open_sessions_between_turns_and_loses_no_text():
    async def script(server):
        async with server.target.open() as idle, server.target.open() as speaking:
            await say(idle, "Hello.")
            await asyncio.sleep(3)
            speaking.push(f"{SENTENCE} And half of")
            drained = asyncio.create_task(server.target.gateway.drain())
            with pytest.raises(UnavailableError, match="open a new stream"):
                await answer(idle)
            await asyncio.sleep(10)
            events = await say(speaking, " another.")
            with pytest.raises(UnavailableError, match="open a new stream"):
                await answer(speaking)
        await drained
        return events

    events = run(Small(), script)
    assert (
        events[-1] == Flushed() and len({event.segment for event in events if isinstance(event, Audio)}) > 1
    )
