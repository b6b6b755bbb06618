"""Streams that stay open and speak many turns, and whole files beside them, on the default voice.

Run: python -m benchmarks.conversations [SCENARIO ...]
"""

import argparse
import asyncio
import contextlib
import time

import httpx
from prometheus_client.parser import text_string_to_metric_families

from legato import AsyncClient
from legato.bench import (
    SENTENCES,
    Conversations,
    GrpcTarget,
    Listeners,
    Reply,
    Status,
    Workload,
    hear,
    run_load,
    summarise,
)
from legato.process.supervisor import private_server

_CROWD = 150  # listeners: well beyond what two cores can feed


async def burst(client, http, arguments):
    """48 streams say one word each and fall silent. Then all get two replies' worth at once."""
    target, clock = GrpcTarget(client), asyncio.get_running_loop().time
    async with contextlib.AsyncExitStack() as stack:

        async def greet(delay_s):
            await asyncio.sleep(delay_s)
            conversation = await stack.enter_async_context(target.converse())
            hello = await hear(conversation, Reply("Hello.", clock()))
            return conversation if hello.status is Status.COMPLETE else None

        admitted = list(filter(None, await asyncio.gather(*(greet(0.7 * index) for index in range(48)))))
        await asyncio.sleep(40)
        texts = (" ".join((SENTENCES * 4)[2 * index : 2 * index + 2]) for index in range(len(admitted)))
        replies = await asyncio.gather(
            *(hear(one, Reply(text, clock())) for one, text in zip(admitted, texts, strict=True))
        )
    starts = sorted(reply.first_audio_s for reply in replies)
    metrics = text_string_to_metric_families((await http.get("/metrics")).text)
    waited_s = sum(s.value for m in metrics for s in m.samples if s.name == "legato_turn_wait_seconds_sum")
    print(
        f"  {len(admitted)} of 48 admitted, {sum(r.status is Status.COMPLETE for r in replies)} spoke, "
        f"{sum(not r.continuous for r in replies)} had a gap "
        f"(worst {max(r.underrun_s for r in replies):.2f} s)\n"
        f"  the eighth started after {starts[7]:.2f} s, and the last after {starts[-1]:.1f} s; "
        f"they waited {sum(starts):.0f} s in all, and the metrics show {waited_s:.0f} s"
    )


async def overload(client, http, arguments):
    """At twice the capacity: each speaks a third of the time, and a fifth of turns are interrupted."""
    target = GrpcTarget(client)
    saturated = summarise(await run_load(target, Workload(Listeners(_CROWD), 25, ramp_s=10)))
    print(f"  saturated: {saturated}; {saturated.audio_per_s:.1f} s of audio a second")
    demand = Conversations(round(2 * 3 * saturated.audio_per_s), talk_share=1 / 3, interrupted_share=0.2)
    summary = summarise(await run_load(target, Workload(demand, 30 + arguments.seconds, ramp_s=30)))
    print(
        f"  {demand.count} conversations: {summary}; {summary.later_turns_refused} later turns refused\n"
        f"  throughput: {summary.audio_per_s / saturated.audio_per_s:.2f} of the saturated"
    )


async def files(client, http, arguments):
    """A one-sentence wav beside eight idle whole-file streams, and beside eight long files."""

    async def time_a_wav(label):
        await asyncio.sleep(3)
        began = time.perf_counter()
        response = await http.post("/v1/audio/speech", json={"input": SENTENCES[0], "response_format": "wav"})
        response.raise_for_status()
        print(f"  beside {label}: {time.perf_counter() - began:.2f} s")

    async with contextlib.AsyncExitStack() as stack:
        for _ in range(8):
            stream = await stack.enter_async_context(client.live(whole_file=True))
            stream.push(SENTENCES[1])
            stream.flush()
        await time_a_wav("8 idle streams")
    streams = [client.synthesize(" ".join(SENTENCES * 4), whole_file=True) for _ in range(8)]
    readers = asyncio.gather(*(stream.read() for stream in streams))
    await time_a_wav("8 long files")
    for stream in streams:
        stream.cancel()
    await readers


SCENARIOS = {scenario.__name__: scenario for scenario in (burst, overload, files)}


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="|".join(SCENARIOS), default=list(SCENARIOS))
    parser.add_argument("--seconds", type=float, default=90, help="of `overload`, after a ramp of 30")
    arguments = parser.parse_args()
    for name in arguments.scenarios:
        print(name, flush=True)
        with private_server("piper") as server:
            async with (
                AsyncClient(server.grpc_address) as client,
                httpx.AsyncClient(base_url=server.http_url, timeout=60, trust_env=False) as http,
            ):
                await client.synthesize("One reply to open the connection.").read()
                await SCENARIOS[name](client, http, arguments)


if __name__ == "__main__":
    asyncio.run(main())
