"""Listeners on Legato, beside `piper-tts` and beside the baseline policy, in one run.

A listener hears each reply out in real time and then asks for the next.
Run: python -m benchmarks.load [SCENARIO ...]
"""

import argparse
import asyncio
import contextlib
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.piper_peer import PiperPeer
from legato import AsyncClient, OverloadedError
from legato.bench import GrpcTarget, Listeners, Pcm, Workload, find_capacity, run_load, summarise
from legato.process.supervisor import private_server

HIGH_VOICE = "en_GB-cori-high"
_SPIN = """
import time
time.sleep({after_s})
end = time.time() + {for_s}
while time.time() < end: pass
"""


class PiperTarget:
    """Requests queue for `workers` threads. One gives Piper its best latency, and two its best throughput."""

    def __init__(self, workers):
        self._peer, self._threads = PiperPeer(), ThreadPoolExecutor(workers)

    async def speak(self, text):
        pieces = await asyncio.wrap_future(self._threads.submit(lambda: list(self._peer.stream(text))))
        for pcm in pieces:
            yield Pcm(pcm, self._peer.sample_rate)


class Careless:
    """Its listeners ask again after about a second, whatever the refusal's hint says."""

    def __init__(self, target):
        self._target = target

    async def speak(self, text):
        try:
            async with contextlib.aclosing(self._target.speak(text)) as audio:
                async for pcm in audio:
                    yield pcm
        except OverloadedError as error:
            error.retry_after_s = 0.9  # the load generator adds up to a quarter
            raise


@contextlib.contextmanager
def piper_with(keys, model=None):
    """A private server of the Piper profile, changed by these lines of YAML."""
    with tempfile.TemporaryDirectory() as folder:
        deploy = Path(folder, "deploy.yaml")
        deploy.write_text(f"base_config: piper\n{keys}")
        with private_server(str(deploy), model) as server:
            yield server


@contextlib.asynccontextmanager
async def legato(*, baseline=False, model=None):
    with piper_with("scheduling: fifo\nchunking: fixed" if baseline else "", model) as server:
        async with AsyncClient(server.grpc_address) as client:
            await client.synthesize("One reply to open the connection.").read()
            yield GrpcTarget(client)


async def measure(label, target, listeners, duration_s):
    summary = summarise(await run_load(target, Workload(Listeners(listeners), duration_s, ramp_s=6)))
    line = f"  {label:<10}{listeners:>3} listeners: {summary}; worst gap {summary.underrun_max_s:.2f} s"
    if summary.refused:
        line += f"; refusals took {summary.refusal_p95_s * 1000:.0f} ms at p95"
    print(line, flush=True)
    return summary


async def both_policies(listeners, arguments, model=None, disturbance=contextlib.nullcontext):
    summaries = []
    for label in ["Legato"] if arguments.alone else ["Legato", "baseline"]:
        async with legato(baseline=label == "baseline", model=model) as target, disturbance():
            summaries.append(await measure(label, target, listeners, arguments.seconds))
    return summaries[0]


async def steady(arguments):
    ours = await both_policies(arguments.listeners, arguments)
    if not arguments.alone:
        theirs = await measure("piper-tts", PiperTarget(1), arguments.listeners, arguments.seconds)
        print(f"  p95 first audio: {ours.first_audio_p95_s / theirs.first_audio_p95_s:.2f} of Piper's")


async def busy(arguments):
    ours = await both_policies(40, arguments)
    if not arguments.alone:
        theirs = await measure("piper-tts", PiperTarget(2), 40, arguments.seconds)
        print(f"  replies per second: {ours.replies_per_s / theirs.replies_per_s:.2f} of Piper's")


async def overload(arguments):
    await both_policies(150, arguments)


async def careless(arguments):
    async with legato() as target:
        obedient = await measure("obedient", target, 150, arguments.seconds)
        for _ in range(3):
            summary = await measure("careless", Careless(target), 150, arguments.seconds)
            print(
                f"  {summary.replies_per_s / obedient.replies_per_s:.2f} of the obedient listeners' replies"
            )


async def high_voice(arguments):
    async with legato(model=HIGH_VOICE) as target:
        capacity = await find_capacity(
            lambda count: measure("sweep", target, count, arguments.seconds / 2), start=2
        )
    print(f"  capacity: {capacity.listeners} listeners")
    await both_policies(max(1, round(0.7 * capacity.listeners)), arguments, HIGH_VOICE)


async def busy_core(arguments):
    @contextlib.asynccontextmanager
    async def busy_loop():
        spin = _SPIN.format(after_s=arguments.seconds / 3, for_s=arguments.seconds)
        with subprocess.Popen([sys.executable, "-c", spin]) as process:  # noqa: ASYNC220
            try:
                yield
            finally:
                process.kill()

    await both_policies(arguments.listeners, arguments, disturbance=busy_loop)


SCENARIOS = {
    scenario.__name__: scenario for scenario in (steady, busy, overload, careless, high_voice, busy_core)
}


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="|".join(SCENARIOS), default=list(SCENARIOS))
    parser.add_argument("--seconds", type=float, default=60, help="the length of each run")
    parser.add_argument("--listeners", type=int, default=12, help="for `steady` and `busy_core`")
    parser.add_argument("--alone", action="store_true", help="leave out Piper and the baseline")
    arguments = parser.parse_args()
    for name in arguments.scenarios:
        print(name, flush=True)
        await SCENARIOS[name](arguments)


if __name__ == "__main__":
    asyncio.run(main())
