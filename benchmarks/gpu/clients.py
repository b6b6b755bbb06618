"""Listeners spread over several processes, because one Python process hears about 200 s of audio a second."""

import asyncio
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from multiprocessing.pool import Pool

from legato import AsyncClient
from legato.bench import GrpcTarget, Listeners, Run, Workload, run_load

_CONNECT_S = 0.5


class Clients:
    """A pool of processes that load a server together."""

    def __init__(self, pool: Pool, processes: int) -> None:
        self._pool, self._processes = pool, processes

    def run(self, address: str, voice: str | None, workload: Workload, timeout_s: float) -> Run:
        """The replies of all the processes, as one run. They share the machine's monotonic clock."""
        start = time.monotonic() + _CONNECT_S
        jobs = [
            (address, voice, share, start + delay_s) for share, delay_s in split(workload, self._processes)
        ]
        runs = self._pool.starmap_async(_listen, jobs, chunksize=1).get(timeout_s)
        replies = [reply for run in runs for reply in run.replies]
        return Run(workload, start, replies, [lag_s for run in runs for lag_s in run.lags_s])


@contextmanager
def clients(processes: int) -> Iterator[Clients]:
    """Start this early: the processes import Legato while the server loads."""
    with multiprocessing.get_context("spawn").Pool(processes, initializer=_event_loop) as pool:
        yield Clients(pool, processes)


def split(workload: Workload, processes: int) -> list[tuple[Workload, float]]:
    """Each process's share and its delay, so that listeners arrive as evenly as from one process."""
    total = workload.demand.count
    gap_s, shares = workload.ramp_s / total, []
    for index in range(min(processes, total)):
        count, delay_s = len(range(index, total, processes)), index * gap_s
        duration_s = workload.duration_s - delay_s
        share = replace(
            workload,
            demand=Listeners(count),
            ramp_s=count * processes * gap_s if count > 1 else 0.0,
            duration_s=duration_s,
            seed=workload.seed + index,
        )
        shares.append((share, delay_s))
    return shares


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """A process keeps one for all its trials, because gRPC still uses it after a call is cancelled."""
    return asyncio.new_event_loop()


def _listen(address: str, voice: str | None, workload: Workload, start: float) -> Run:
    async def listen() -> Run:
        async with AsyncClient(address) as client:
            await client.info()
            await asyncio.sleep(start - time.monotonic())
            return await run_load(GrpcTarget(client, voice=voice), workload)

    return _event_loop().run_until_complete(listen())
