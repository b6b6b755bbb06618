"""What further Piper voices in one server cost: memory, first audio, and continuity on a mix of them.

    python -m benchmarks.many_voices [--seconds N] [--listeners N]

Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import itertools
import statistics

import httpx
import psutil

from benchmarks.first_audio import check, listen, over_http
from benchmarks.load import piper_with
from benchmarks.sentences import HELD_OUT
from legato import AsyncClient
from legato.bench import GrpcTarget, Listeners, Workload, run_load, summarise
from legato.process.supervisor import Addresses

RATE = 22_050
MIX = ("alloy", "john", "alloy", "john", "alloy", "john", "alloy", "cori")
"""One reply in eight is the high voice's, which costs several times as much."""


class MixedTarget:
    def __init__(self, client: AsyncClient) -> None:
        self._targets = itertools.cycle([GrpcTarget(client, voice=voice) for voice in MIX])

    def speak(self, text):
        return next(self._targets).speak(text)


def settled_mb(server: Addresses, voices: tuple[str, ...]) -> float:
    """Of all this process's servers, once each of `voices` has spoken on this one."""
    with httpx.Client(base_url=server.http_url, timeout=120) as client:
        for voice, text in zip(itertools.cycle(voices), HELD_OUT[:6]):
            b"".join(over_http(client, RATE, "wav", voice=voice)(text))
    return sum(child.memory_info().rss for child in psutil.Process().children()) / 1e6


def compare_first_audio(one: Addresses, many: Addresses) -> bool:
    with httpx.Client(base_url=one.http_url) as first, httpx.Client(base_url=many.http_url) as second:
        sides = [over_http(client, RATE, "pcm") for client in (first, second)]
        times = [[listen(speak, text, RATE).first_audio_s for speak in sides] for text in HELD_OUT]
    alone_s, among_s = map(statistics.median, zip(*times, strict=True))
    figures = f"median {among_s * 1e3:.0f} ms with three voices, {alone_s * 1e3:.0f} with one"
    return check("first audio", figures, among_s <= 1.1 * alone_s, "at most 1.1")


async def check_mix(server: Addresses, listeners: int, duration_s: float) -> bool:
    async with AsyncClient(server.grpc_address) as client:
        summary = summarise(await run_load(MixedTarget(client), Workload(Listeners(listeners), duration_s)))
    return check("mix", f"{listeners} listeners: {summary} ", summary.continuity >= 0.99, "99% continuous")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--listeners", type=int, default=12)
    arguments = parser.parse_args()

    with piper_with("") as one:
        one_mb = settled_mb(one, ("alloy",))
        with piper_with("voices: {john: en_US-john-medium}") as two:
            further_mb = settled_mb(two, ("alloy", "john")) - 2 * one_mb
        met = [
            check(
                "memory", f"{further_mb:.0f} MB for a further medium voice", further_mb <= 120, "at most 120"
            )
        ]
        with piper_with("voices: {john: en_US-john-medium, cori: en_GB-cori-high}") as three:
            high_mb = settled_mb(three, ("alloy", "john", "cori")) - 2 * one_mb - further_mb
            print(f"{'':<13}{high_mb:.0f} MB for a high one")
            met.append(compare_first_audio(one, three))
            met.append(asyncio.run(check_mix(three, arguments.listeners, arguments.seconds)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
