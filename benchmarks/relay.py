"""What the gateway itself costs: 256 real-time listeners on stages that take no time.

Run: python -m benchmarks.relay
"""

import argparse
import asyncio

from legato import AsyncClient
from legato.bench import GrpcTarget, Listeners, Workload, run_load, summarise
from tests.support.deployments import serve_pipeline


async def listen(server, listeners, seconds):
    (gateway,) = server.children("gateway")
    async with AsyncClient(server.grpc_address) as client:
        running = asyncio.create_task(
            run_load(GrpcTarget(client), Workload(Listeners(listeners), seconds, ramp_s=8))
        )
        await asyncio.sleep(8)
        before = sum(gateway.cpu_times()[:2])
        await asyncio.sleep(seconds - 8)
        share = (sum(gateway.cpu_times()[:2]) - before) / (seconds - 8)
        summary = summarise(await running)
    print(f"{listeners} listeners: {summary}; worst gap {summary.underrun_max_s * 1000:.0f} ms")
    print(f"the gateway used {share:.0%} of a core: {share / listeners:.2%} for each stream")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listeners", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=40)
    arguments = parser.parse_args()
    chunks = {"initial_codec_chunk_frames": 15, "codec_chunk_frames": 25, "codec_left_context_frames": 25}
    with serve_pipeline(
        "fake", chunks=chunks, stage={"max_num_seqs": 64}, first_audio_budget_s=0.75
    ) as server:
        asyncio.run(listen(server, arguments.listeners, arguments.seconds))
