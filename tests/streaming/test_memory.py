"""Turns on stages that are short of memory, or lost, through the real services in virtual time."""

import asyncio
import contextlib
import random

import pytest

from benchmarks.simulation.models import VOXCPM2
from benchmarks.simulation.server import run
from legato.bench import Status
from legato.errors import OverloadedError, UnavailableError
from legato_gateway.request import (
    SpeechOptions,
)
from tests.support.simulated import SENTENCE, Small, audio_s, counter, greet, listen, now, say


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
            return await listen(server.target)  # the turn is over, though its session is open

    assert run(Small(), script).status is Status.COMPLETE


def test_later_turns_wait_for_memory_at_both_stages_and_never_block_each_other():
    async def script(server):
        async with contextlib.AsyncExitStack() as stack:
            conversations = await greet(stack, server.target, 4, every_s=2)
            server.talker.room = server.decoder.room = 1
            async with asyncio.timeout(120):
                return await asyncio.gather(*(listen(one, f"{SENTENCE} {SENTENCE}") for one in conversations))

    assert all(reply.status is Status.COMPLETE and reply.continuous for reply in run(Small(), script))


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
