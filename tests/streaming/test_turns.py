"""Turns and their admission, through the real services in virtual time."""

import asyncio
import contextlib
import itertools
import random

import pytest
from pytest import approx

from benchmarks.simulation.machine import noisy
from benchmarks.simulation.models import VOXCPM2
from benchmarks.simulation.server import run
from legato.bench import Listeners, Reply, Status, Workload, hear, run_load, summarise
from legato.deploy.plan import ApiKey, Limits
from legato.errors import InvalidRequestError, OverloadedError, TimedOutError, UnavailableError
from legato_gateway.request import (
    Audio,
    Caller,
    Finished,
    Flushed,
    Identity,
    Interrupted,
    Outcome,
    SpeechOptions,
)
from tests.support.simulated import SENTENCE, Small, answer, audio_s, counter, now, say

SLOW = Small(machine=noisy(4))
"""Room for about five endless turns."""


def listen(target, text=SENTENCE):
    return hear(target, Reply(text, now()))


async def greet(stack, target, count, every_s):
    conversations = []
    for _ in range(count):
        conversations.append(await stack.enter_async_context(target.converse()))
        assert (await listen(conversations[-1], "Hello.")).status is Status.COMPLETE
        await asyncio.sleep(every_s)
    return conversations


def test_silent_streams_that_all_speak_at_once_wait_their_turn_and_have_no_gaps():
    async def script(server):
        async with contextlib.AsyncExitStack() as stack:
            conversations = await greet(stack, server.target, 16, every_s=4)
            await asyncio.sleep(40)
            waited_s = counter("legato_turn_wait_seconds_sum")
            replies = asyncio.gather(*(listen(one, f"{SENTENCE} {SENTENCE}") for one in conversations))
            await asyncio.sleep(2)
            newcomer = await listen(server.target, "Hi.")
            return await replies, newcomer, waited_s()

    replies, newcomer, waited_s = run(SLOW, script)
    starts = [reply.first_audio_s for reply in replies]
    assert all(reply.status is Status.COMPLETE and reply.continuous for reply in replies)
    assert starts[0] < 1 and starts[-1] > 10
    assert all(earlier < later + 1 for earlier, later in itertools.pairwise(starts)), "oldest first"
    assert sum(starts) - 1.5 * len(starts) < waited_s < sum(starts)
    assert newcomer.status is Status.REFUSED


def test_conversations_keep_their_share_while_they_talk_and_lose_it_when_silent():
    async def script(server):
        async with contextlib.AsyncExitStack() as stack:
            talkers = []
            while len(talkers) < 30:
                one = await stack.enter_async_context(server.target.converse())
                if (await listen(one)).status is Status.REFUSED:
                    break
                talkers.append(one)
            await asyncio.sleep(120)
            return len(talkers), await asyncio.gather(*(listen(server.target) for _ in range(2)))

    admitted, later = run(SLOW, script)
    assert 3 <= admitted < 20
    assert [reply.status for reply in later] == [Status.COMPLETE] * 2


def test_gateways_that_share_stages_count_each_others_turns():
    async def script(server):
        async def ask(number):
            await asyncio.sleep(number / 50)
            return await listen(server.targets[number % 3], f"{SENTENCE} {SENTENCE}")

        return await asyncio.gather(*map(ask, range(24)))

    admitted = [reply for reply in run(Small(machine=noisy(4), gateways=3), script) if reply.error is None]
    assert 3 <= len(admitted) <= 7
    assert all(reply.continuous for reply in admitted)


def test_two_gateways_that_are_both_overloaded_have_no_gaps():
    async def script(server):
        loads = (Workload(Listeners(40), 30, ramp_s=4, seed=seed) for seed in range(2))
        return await asyncio.gather(*map(run_load, server.targets, loads))

    for summary in map(summarise, run(Small(gateways=2), script)):
        assert summary.refused > summary.admitted > 10
        assert summary.continuity >= 0.99


def test_a_call_that_has_queued_for_half_of_its_budget_is_refused_unless_the_server_is_idle():
    async def script(server):
        late, refusals = Caller(waited_s=0.5), counter("legato_refusals_total", reason="host")
        assert [pcm async for pcm in server.target.speak(SENTENCE, caller=late)]
        async with server.target.open() as speech:
            await say(speech, SENTENCE)
            assert await anext(server.target.speak(SENTENCE, caller=late, first_audio_budget_s=5))
            with pytest.raises(OverloadedError, match="processors"):
                await anext(server.target.speak(SENTENCE, caller=late))
        return refusals()

    assert run(Small(), script) == 1


def test_a_sockets_later_request_is_a_later_turn():
    async def script(server):
        async def speak(session):
            events = []

            async def relay(utterance):
                events.extend(await answer(utterance))

            utterance = session.open(SpeechOptions(), relay)
            utterance.push(SENTENCE)
            utterance.end()
            await session.finish()
            return events

        async with server.target.gateway.session().running() as session:
            await speak(session)
            crowd = asyncio.gather(*(listen(server.target) for _ in range(20)))
            await asyncio.sleep(0.01)
            return await speak(session), await crowd

    events, crowd = run(SLOW, script)
    assert any(reply.status is Status.REFUSED for reply in crowd)
    assert events[-1] == Finished(Outcome.COMPLETE)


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


@pytest.mark.parametrize("after_s", [0, 0.001, 0.004, 0.02, 0.1, 2, 30])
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


def test_an_interrupt_after_the_end_is_answered_and_the_stream_finishes():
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
            speech.push(f"{SENTENCE} " * 20)
            await asyncio.sleep(60)
            ahead_s = made_s()
            return ahead_s, audio_s(await say(speech, ""))

    ahead_s, total_s = run(Small(), script)
    assert 4 < ahead_s < 7 and total_s > 100


@pytest.mark.parametrize("stage", ["talker", "decoder"])
def test_no_newcomer_takes_a_turns_memory_between_its_segments(stage):
    async def script(server):
        getattr(server, stage).room = 1
        async with server.target.open() as speech:
            await say(speech, SENTENCE)
            with pytest.raises(OverloadedError, match="no memory"):
                await anext(server.target.speak(SENTENCE))
            began_at = now()
            await asyncio.sleep(audio_s(await say(speech, SENTENCE)))
            assert now() - began_at < 9
            await asyncio.sleep(10)
            return await listen(server.target)  # the turn is over, though its stream is open

    assert run(Small(), script).status is Status.COMPLETE


def test_later_turns_wait_for_memory_at_both_stages_and_never_block_each_other():
    async def script(server):
        async with contextlib.AsyncExitStack() as stack:
            conversations = await greet(stack, server.target, 4, every_s=2)
            server.talker.room = server.decoder.room = 1
            async with asyncio.timeout(120):
                return await asyncio.gather(*(listen(one, f"{SENTENCE} {SENTENCE}") for one in conversations))

    assert all(reply.status is Status.COMPLETE and reply.continuous for reply in run(Small(), script))


def test_a_file_that_is_not_read_gives_up_its_memory_and_goes_on_later():
    async def script(server):
        server.talker.room = server.decoder.room = 1
        lengths_s = []
        for unread_s in (0, 5):
            async with server.target.gateway.open(SpeechOptions(seed=1, whole_file=True)) as file:
                file.push(f"{SENTENCE} " * 3)
                await asyncio.sleep(unread_s)
                if unread_s:
                    assert (await listen(server.target)).status is Status.COMPLETE
                lengths_s.append(audio_s(await say(file, "")))
        return lengths_s

    first_s, second_s = run(Small(), script)
    assert first_s == second_s > 10


@pytest.mark.parametrize("stage", ["talker", "decoder"])
def test_files_that_hold_all_the_memory_give_way_to_a_listener_and_lose_nothing(stage):
    async def script(server):
        async def record():
            async with server.target.gateway.open(SpeechOptions(seed=1, whole_file=True)) as file:
                return audio_s(await say(file, f"{SENTENCE} " * 3))

        expected_s = await record()
        getattr(server, stage).room = 2
        files = asyncio.gather(*(record() for _ in range(12)))
        replies = []
        for _ in range(6):
            await asyncio.sleep(1)
            replies.append(await listen(server.target))
        assert not files.done()
        return replies, await files, expected_s

    replies, lengths_s, expected_s = run(Small(), script)
    assert all(reply.status is Status.COMPLETE and reply.continuous for reply in replies)
    assert max(reply.first_audio_s for reply in replies) < 0.5
    assert lengths_s == [expected_s] * 12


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
        setattr(
            model,
            method,
            lambda work: (
                model._process.compute(3.0 * (next(steps) == 1 + (stage == "decoder"))),
                usual(work),
            )[1],
        )
        return await listen(server.target)

    assert not run(Small(), script).continuous
    assert "late_stage" not in rows[0]
    assert (rows[1]["late_stage"], rows[1]["late_replica"]) == (name, f"unix:{name}")


def test_running_out_of_memory_in_mid_segment_loses_nothing_and_is_no_refusal():
    async def script(server):
        async def speak():
            async with server.target.gateway.open(SpeechOptions(seed=1)) as speech:
                return audio_s(await say(speech, SENTENCE))

        expected, decode, steps = await speak(), server.decoder.decode, iter(range(1000))
        server.decoder.decode = lambda work: (
            [OverloadedError("no page")] if next(steps) == 4 else decode(work)
        )
        refusals = counter("legato_refusals_total", reason="memory")
        return await speak(), expected, next(steps), refusals()

    heard_s, expected_s, steps, refusals = run(Small(), script)
    assert (heard_s, refusals) == (expected_s, 0) and steps > 5


def test_a_cancelled_turn_does_not_count_against_the_next_at_a_full_stage():
    async def script(server):
        server.talker.room = server.decoder.room = 1
        heard = []
        for _ in range(5):
            async with contextlib.aclosing(server.target.speak(f"{SENTENCE} " * 9)) as audio:
                heard.append(await anext(audio))
        return heard

    assert len(run(Small(), script)) == 5


def pools(server):
    return server.target.gateway._deployments[0].fleet.pools


@pytest.mark.parametrize("seed", range(3))
def test_turns_that_fail_over_onto_too_little_memory_never_block_each_other(seed):
    async def script(server):
        rng = random.Random(seed)

        async def ask():
            await asyncio.sleep(rng.random())
            return await listen(server.target, f"{SENTENCE} " * 12)

        replies = asyncio.gather(*(ask() for _ in range(3)))
        await asyncio.sleep(1.2 + rng.random())
        for pool in pools(server):
            pool.replicas[0]._lose(UnavailableError("it was killed"))
        while min(server.talker.room, server.decoder.room) < 10_000:  # noqa: ASYNC110 - time is virtual
            await asyncio.sleep(0.0005)
        server.talker.room = server.decoder.room = 1
        return await asyncio.wait_for(replies, 100)

    assert {reply.status for reply in run(Small(shape=VOXCPM2), script)} == {Status.COMPLETE}


def test_memory_that_a_cancelled_turn_is_about_to_free_is_no_reason_for_a_400():
    async def script(server):
        server.talker.room, statuses = 1, set()
        for after_ms in range(0, 40, 3):
            holder = asyncio.create_task(listen(server.target, SENTENCE * 3))
            await asyncio.sleep(0.1)
            newcomer = asyncio.create_task(listen(server.target, "Hi."))
            await asyncio.sleep(after_ms / 1000)
            holder.cancel()
            statuses.add((await newcomer).status)
            await asyncio.sleep(1)
        return statuses

    assert Status.FAILED not in run(Small(shape=VOXCPM2), script)


def test_a_turn_whose_audio_is_all_made_outlives_its_stages():
    async def script(server):
        async with server.target.open() as speech:
            assert audio_s(await say(speech, f"{SENTENCE} " * 9)) > 40
            for pool in pools(server):
                pool.replicas[0]._exchanging.cancel()
                pool.replicas[0]._lose(UnavailableError("it was killed"))
            await asyncio.sleep(35)
            return speech.ending

    assert run(Small(), script) is None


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


def test_an_open_that_fails_is_not_timed_as_a_prefill():
    async def script(server):
        server.talker.room = 1
        async with server.target.open(startup_buffer_s=60) as speech:
            await say(speech, SENTENCE)
            await asyncio.sleep(1)
            steps = counter("legato_stage_step_seconds_count", stage="talker")
            refused = [await listen(server.target) for _ in range(20)]
            return {reply.status for reply in refused}, steps()

    assert run(Small(), script) == ({Status.REFUSED}, 0)


@pytest.mark.parametrize("others", ["idle", "long"])
def test_a_short_file_is_not_held_up_by_eight_others(others):
    async def script(server):
        async with contextlib.AsyncExitStack() as stack:
            readers = []
            for _ in range(8):
                speech = await stack.enter_async_context(server.target.open(whole_file=True))
                readers.append(
                    asyncio.create_task(say(speech, f"{SENTENCE} " * (1 if others == "idle" else 50)))
                )
            await asyncio.sleep(3)
            began_at = now()
            assert [pcm async for pcm in server.target.speak(SENTENCE, whole_file=True)]
            return now() - began_at, [reader.done() for reader in readers]

    took_s, done = run(Small(), script)
    assert took_s < 2
    assert done == [others == "idle"] * 8


def test_a_long_file_gives_way_to_one_that_waits():
    async def script(server):
        async with contextlib.AsyncExitStack() as stack:
            for _ in range(8):
                speech = await stack.enter_async_context(server.target.open(whole_file=True))
                stack.callback(asyncio.create_task(say(speech, f"{SENTENCE} " * 500)).cancel)
            await asyncio.sleep(1)
            began_at = now()
            assert [pcm async for pcm in server.target.speak(f"{SENTENCE} " * 6, whole_file=True)]
            return now() - began_at

    assert run(Small(), script) < 30  # the others take 20 minutes


def test_the_queue_of_whole_files_is_bounded():
    async def script(server):
        async def record():
            return [pcm async for pcm in server.target.speak(SENTENCE, whole_file=True)]

        return await asyncio.gather(*(record() for _ in range(12)), return_exceptions=True)

    results = run(Small(plan={"limits": Limits(max_queued_files=2)}), script)
    assert ["whole-file" in str(result) for result in results if isinstance(result, Exception)] == [True] * 2


def test_a_key_has_its_own_limit_and_its_own_counts():
    async def script(server):
        caller, audio = Caller(Identity("acme")), counter("legato_key_audio_seconds_total", key="acme")
        characters = counter("legato_key_characters_total", key="acme")
        refused = counter("legato_key_requests_total", key="acme", outcome="refused")
        async with server.target.open(caller=caller) as speech:
            heard_s = audio_s(await say(speech, SENTENCE))
            with pytest.raises(OverloadedError, match="this key has its limit of 1"):
                await anext(server.target.speak(SENTENCE, caller=caller))
            assert (await listen(server.target)).status is Status.COMPLETE
        assert (audio(), characters(), refused()) == (approx(heard_s), len(SENTENCE), 1)
        assert await anext(server.target.speak(SENTENCE, caller=caller))

    run(Small(plan={"api_keys": {"acme": ApiKey("secret", max_streams=1)}}), script)


def test_a_drain_ends_open_streams_between_turns_and_loses_no_text():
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
