"""Offline requests and their queue, through the real services in virtual time."""

import asyncio
import contextlib

import pytest

from benchmarks.simulation.server import run
from legato.bench import Status
from legato.deploy.plan import Limits
from legato_gateway.request import (
    SpeechOptions,
)
from tests.support.simulated import SENTENCE, Small, audio_s, listen, now, say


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
