"""What the gateway itself costs: real-time listeners, on stages whose model takes no time.

Run: python -m benchmarks.relay [--listeners 128 512 1000] [--frames-per-step 1]
"""

import argparse
import asyncio
import gc

import psutil
import uvloop

from legato import AsyncClient
from legato.bench import GrpcTarget, Listeners, Workload, run_load, summarise
from tests.support.deployments import serve_pipeline

_RAMP_S = 8


async def listen(server, listeners, seconds):
    processes = {name: server.children(name)[0] for name in ("gateway", "talker", "code2wav")}
    processes["load client"] = psutil.Process()

    def used_s():
        return {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}

    async with AsyncClient(server.grpc_address) as client:
        workload = Workload(Listeners(listeners), seconds, ramp_s=_RAMP_S)
        running = asyncio.create_task(run_load(GrpcTarget(client), workload))
        await asyncio.sleep(_RAMP_S)
        before_s = used_s()
        await asyncio.sleep(seconds - _RAMP_S)
        shares = {
            name: (after_s - before_s[name]) / (seconds - _RAMP_S) for name, after_s in used_s().items()
        }
        summary = summarise(await running)
    print(f"{listeners} listeners: {summary}; worst gap {summary.underrun_max_s * 1000:.0f} ms")
    print("  of a core:", ", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    # Dividing by the listeners who asked would count refusals as cheap listeners.
    print(
        f"  the gateway took {shares['gateway'] / summary.audio_per_s:.3%} for each listener served",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listeners", type=int, nargs="+", default=[128, 512, 1000])
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--frames-per-step", type=int, help="make the talker autoregressive, with 512 rows")
    arguments = parser.parse_args()
    keys = {"stage": {"max_num_seqs": 64}, "first_audio_budget_s": 0.75}
    chunks = {"initial_codec_chunk_frames": 15, "codec_chunk_frames": 25, "codec_left_context_frames": 25}
    if arguments.frames_per_step:
        keys |= {"options": {"frames_per_step": arguments.frames_per_step}, "stage": {"max_num_seqs": 512}}
        chunks["initial_codec_chunk_frames"] = 17
    gc.freeze()
    with serve_pipeline("fake", chunks=chunks, **keys) as server:
        for count in arguments.listeners:
            uvloop.run(listen(server, count, arguments.seconds))
