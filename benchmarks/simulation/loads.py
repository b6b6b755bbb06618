"""What the simulated server is asked to do. Each load gives a `Summary` of so many virtual seconds."""

import asyncio
import random

from benchmarks.simulation.server import run
from legato.bench import Conversations, Listeners, Reply, Run, Workload, hear, run_load, summarise

_DRAIN_S = 120


def listeners(deployment, count, duration_s):
    """Each hears a reply out before it asks for the next. They arrive evenly over the first 4 s."""
    workload = Workload(Listeners(count), duration_s, ramp_s=4, drain_s=_DRAIN_S, seed=deployment.seed)
    return summarise(run(deployment, lambda server: run_load(server.target, workload)))


def callers(deployment, count, duration_s):
    """Each asks again as soon as its reply has arrived, as in vLLM-Omni's benchmark."""
    workload = Workload(Listeners(count), duration_s, ramp_s=1, seed=deployment.seed)
    return summarise(run(deployment, lambda server: _ask_back_to_back(server.target, workload)))


def conversations(deployment, audio_per_s, duration_s):
    """As many as would ask for this much. They speak a third of the time, and interrupt a fifth of turns."""
    demand = Conversations(round(3 * audio_per_s), talk_share=1 / 3, interrupted_share=0.2)
    workload = Workload(demand, duration_s, ramp_s=30, drain_s=_DRAIN_S, seed=deployment.seed)
    return summarise(run(deployment, lambda server: run_load(server.target, workload)))


async def _ask_back_to_back(target, workload):
    clock, rng = asyncio.get_running_loop().time, random.Random(workload.seed)
    replies = Run(workload, clock())

    async def ask():
        await asyncio.sleep(rng.uniform(0, workload.ramp_s))
        while clock() < replies.started_at + workload.duration_s:
            replies.replies.append(reply := await hear(target, Reply(rng.choice(workload.texts), clock())))
            if reply.error:
                await asyncio.sleep(reply.error.retry_after_s * rng.uniform(1, 1.25))

    await asyncio.gather(*(ask() for _ in range(workload.demand.count)))
    return replies
