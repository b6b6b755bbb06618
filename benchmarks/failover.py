"""Kills stage replicas at random under four live streams, and listens.

Only a kill of a replica that had a stream counts. Each reply is compared with an undisturbed one.
Run: python -m benchmarks.failover [--freeze]
"""

import argparse
import asyncio
import random
import signal

from legato import AsyncClient, LegatoError
from legato.bench import SENTENCES
from legato.streaming.playout import Playout
from tests.support.deployments import agreement_db, serve_pipeline
from tests.support.servers import wait_for

STREAMS = 4
TEXTS = [" ".join(SENTENCES[number::STREAMS][:2]) for number in range(STREAMS)]


async def listen(client, number):
    playout, clock, pieces = Playout(), asyncio.get_running_loop().time, []
    async with client.synthesize(TEXTS[number], seed=number, first_audio_budget_s=5) as audio:
        async for chunk in audio:
            playout.deliver(len(chunk.pcm) / 2 / chunk.sample_rate, clock())
            pieces.append(chunk.pcm)
    return b"".join(pieces), playout, audio.result.request_id


async def round_of_streams(client):
    return await asyncio.gather(
        *(listen(client, number) for number in range(STREAMS)), return_exceptions=True
    )


async def main(server, arguments):
    rng, clock = random.Random(0), asyncio.get_running_loop().time
    kills = hit = failed = changed = gapless = continuous = 0
    worst_s = 0.0
    async with AsyncClient(server.grpc_address) as client:
        began = clock()
        undisturbed = await round_of_streams(client)
        round_s = clock() - began
        for _ in range(4 * arguments.kills):
            await asyncio.to_thread(
                wait_for, lambda: server.metrics()("legato_ready_replicas") == 4, "replicas", 300
            )
            victim = rng.choice(server.children(rng.choice(["talker", "code2wav"])))
            log_before = len(server.log)
            streams = asyncio.create_task(round_of_streams(client))
            await asyncio.sleep(rng.uniform(0.02, round_s))
            victim.send_signal(signal.SIGSTOP if arguments.freeze else signal.SIGKILL)
            replies = await streams
            if arguments.freeze:
                victim.resume()
            await asyncio.sleep(0.5)  # for the gateway to miss the victim, if it had no stream
            log = server.log[log_before:]
            kills += " is moving" in log
            for reply, (expected, _, _) in zip(replies, undisturbed, strict=True):
                if isinstance(reply, LegatoError):
                    failed += 1
                    continue
                pcm, playout, request_id = reply
                changed += len(pcm) != len(expected) or agreement_db(pcm, expected) < 60
                if f"request {request_id} is moving" in log:
                    hit += 1
                    gapless += playout.underrun_s == 0
                    continuous += playout.continuous
                    worst_s = max(worst_s, playout.underrun_s)
            if kills == arguments.kills:
                break
    print(
        f"{kills} faults hit {hit} streams: {failed} failed, {changed} changed, "
        f"{gapless / hit:.1%} had no underrun at all, {continuous / hit:.1%} were continuous; "
        f"worst gap {worst_s * 1000:.0f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--freeze", action="store_true", help="SIGSTOP in place of SIGKILL")
    arguments = parser.parse_args()
    with serve_pipeline("piper", stage={"num_replicas": 2}, first_audio_budget_s=0.75) as server:
        asyncio.run(main(server, arguments))
