"""Which turns start, wait or are refused, through the real services in virtual time."""

import asyncio
import contextlib
import itertools

import pytest
from pytest import approx

from benchmarks.simulation.machine import noisy
from benchmarks.simulation.server import run
from legato.bench import Listeners, Status, Workload, run_load, summarise
from legato.deploy.plan import ApiKey
from legato.errors import OverloadedError
from legato_gateway.request import (
    Caller,
    Finished,
    Identity,
    Outcome,
    SpeechOptions,
)
from tests.support.simulated import SENTENCE, Small, answer, audio_s, counter, greet, listen, say

SLOW = Small(machine=noisy(4))
"""Room for about five endless turns."""


def test_silent_sessions_that_all_speak_at_once_wait_their_turn_and_have_no_gaps():
    async def script(server):
        async with contextlib.AsyncExitStack() as stack:
            conversations = await greet(stack, server.target, 12, every_s=4)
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
        loads = (Workload(Listeners(40), 12, ramp_s=4, seed=seed) for seed in range(2))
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
