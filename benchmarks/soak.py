"""2,000 requests to the default voice, a third cancelled at random and some never read, beside two listeners.

Then a text ten times the usual length. Run: python -m benchmarks.soak
"""

import argparse
import asyncio
import contextlib
import random
import statistics
import time

from legato import AsyncClient, OverloadedError, TimedOutError
from legato.bench import SENTENCES, GrpcTarget, Reply, hear
from tests.support.deployments import serve_pipeline
from tests.support.servers import wait_for

SERVICES = ("gateway", "talker", "code2wav")
IDLE_TIMEOUT_S = 3


def memory_mb(server):
    return [round(server.children(service)[0].memory_info().rss / 1e6) for service in SERVICES]


def task_counts(server):
    return [int(series("legato_tasks")) for series in (server.metrics(), *map(server.stage_metrics, (0, 1)))]


def leftovers(server):
    streams = [server.stage_metrics(number)("legato_stage_streams") for number in (0, 1)]
    return sum(streams) + server.metrics()("legato_open_streams")


async def request(client, rng, number, idlers):
    words = rng.choice(SENTENCES).split()
    text = " ".join(words if number % 20 == 0 else words[: rng.randint(1, 4)])
    if number % 50 == 49:
        idlers.create_task(never_read(client, text))
        return
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(rng.uniform(0, 0.15) if number % 3 == 0 else None):
            await client.synthesize(text, first_audio_budget_s=60).read()


async def never_read(client, text):
    with contextlib.suppress(TimedOutError):
        async with client.live(first_audio_budget_s=60) as live:
            live.push(text)
            live.flush()
            await asyncio.sleep(2 * IDLE_TIMEOUT_S)


async def bystander(client, replies):
    clock = asyncio.get_running_loop().time
    while True:
        reply = await hear(GrpcTarget(client), Reply(SENTENCES[len(replies) % len(SENTENCES)], clock(), 0.0))
        if not isinstance(reply.error, OverloadedError):
            replies.append(reply)
        await asyncio.sleep(max(0.1, reply.playout.slack(clock())))


async def churn(client, numbers, rng):
    async def worker():
        for number in numbers:
            await request(client, rng, number, tasks)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(3):
            tasks.create_task(worker())


async def first_audio_ms(client, text):
    times = []
    for _ in range(9):
        await asyncio.sleep(0.2)
        began = time.perf_counter()
        async with client.synthesize(text, seed=1) as audio:
            await anext(aiter(audio))
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


async def main(server, requests):
    rng, replies, warm_up = random.Random(0), [], requests // 5
    idle_tasks = task_counts(server)
    async with AsyncClient(server.grpc_address) as client:
        listeners = [asyncio.create_task(bystander(client, replies)) for _ in range(2)]
        await churn(client, iter(range(warm_up)), rng)
        warm = memory_mb(server)
        await churn(client, iter(range(warm_up, requests)), rng)
        end = memory_mb(server)
        for listener in listeners:
            listener.cancel()
        await asyncio.to_thread(wait_for, lambda: leftovers(server) == 0, "every stream to be freed", 5)
        print(f"{requests} requests; no stream is left on any service")
        print(f"MB of {SERVICES}: {warm} after {warm_up}, {end} at the end ({sum(end) / sum(warm) - 1:+.1%})")
        print(
            f"bystanders: {sum(reply.continuous for reply in replies)} of {len(replies)} replies continuous"
        )

        usual = " ".join(SENTENCES[:2])
        for label, text in (("usual text", usual), ("ten times as long", " ".join([usual] * 10))):
            await client.synthesize(text, seed=1).read()
            print(
                f"{label}: starts in {await first_audio_ms(client, text):.0f} ms, {sum(memory_mb(server))} MB"
            )
    await asyncio.sleep(0.5)
    print(f"tasks in the three event loops: {idle_tasks} at the start, {task_counts(server)} at the end")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=2000)
    requests = parser.parse_args().requests
    with serve_pipeline(
        "piper", limits={"idle_timeout_s": IDLE_TIMEOUT_S}, first_audio_budget_s=0.75
    ) as server:
        asyncio.run(main(server, requests))
