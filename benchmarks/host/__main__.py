"""What the host adds to a lone request's first audio: Python, threads, gRPC and copies.

    python -m benchmarks.host [PIPELINE ...] [--against CHECKOUT_OR_COMMIT] [--requests N]

The three real services run the real model code, and each graph replay is a wait of its modelled length on an
H100. Each stage has a device of its own. With --against, both trees take turns in one run, and the exit
status is 1 unless this one adds at most half of what the other does. Use an idle machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.host.profiles import PROFILES, Profile
from benchmarks.reference_clip import write_reference_clip
from legato import Client
from legato.contract.pipeline import resolve
from legato.models.registry import PIPELINES
from tests.support.servers import ROOT, start

_TEXT = "A fox jumps over a lazy dog."
_UNTIMED_REQUESTS = 3
_SETTLE_S = 0.05
"""A request is over once both devices have been idle this long."""
_TARGET = 0.5
_TALKER_PASSES = ("prefill", "talker")


class Pass(NamedTuple):
    name: str
    start: float
    end: float


def host_seconds(profile: Profile, asked: float, passes: Sequence[Pass], heard: float) -> dict[str, float]:
    """The gaps between the passes that the first audio needed, summed by the pass that came next."""
    done = sorted((one for one in passes if asked < one.start and one.end < heard), key=lambda one: one.start)
    steps = [one for one in done if one.name == "talker"]
    if len(steps) < profile.first_frames:
        raise SystemExit(f"error: audio came after {len(steps)} steps of the talker: was a wait missed?")
    framed = steps[profile.first_frames - 1].end
    # What code2wav did meanwhile, and what the talker did afterwards, held nothing up.
    path = [one for one in done if one.name in _TALKER_PASSES and one.end <= framed]
    path += [one for one in done if one.name not in _TALKER_PASSES and one.start > framed]
    gaps, since = defaultdict[str, float](float), asked
    for one in path:
        gaps[f"before {one.name}"] += one.start - since
        since = one.end
    return {**gaps, "to the client": heard - since}


class Server:
    """`legato serve` from one checkout, and what its requests took."""

    def __init__(self, stack: ExitStack, checkout: Path, pipeline: str, model: Path) -> None:
        self._stack, self._profile = stack, PROFILES[pipeline]
        log = Path(stack.enter_context(TemporaryDirectory()), "passes")
        self._passes = stack.enter_context(log.open("w+"))
        device = {"checkout": str(checkout), "log": str(log), **vars(self._profile)}
        services = (checkout / "services" / name for name in ("gateway", "talker", "code2wav"))
        env = {
            "PYTHONPATH": os.pathsep.join(map(str, (Path(__file__).with_name("site"), checkout, *services))),
            "PYTHONSAFEPATH": "1",  # or the working directory's `legato` would come first
            "OMP_NUM_THREADS": "1",
            "WAITING_DEVICE": json.dumps(device),
        }
        flags = ("--model", model, "--device", "cpu", "--grpc-port", 0, "--http-port", 0)
        self._service = stack.enter_context(start("serve", pipeline, *flags, env=env))
        self.first_audio_s: list[float] = []
        self.host_s: list[dict[str, float]] = []

    def connect(self, clip: Path) -> None:
        self._client = self._stack.enter_context(Client(self._service.await_ready().grpc_address))
        self._client.add_voice("buzz", clip, transcript="This is a voice.")

    def ask(self, *, timed: bool) -> None:
        asked = time.monotonic()
        with self._client.synthesize(_TEXT, voice="buzz") as stream:
            next(chunk for chunk in stream if chunk.data)
            heard = time.monotonic()
        passes: list[Pass] = []
        while lines := self._passes.readlines():
            passes += [Pass(name, float(start), float(end)) for name, start, end in map(str.split, lines)]
            time.sleep(_SETTLE_S + max(0, max(one.end for one in passes) - time.monotonic()))
        if timed:
            self.first_audio_s.append(heard - asked)
            self.host_s.append(host_seconds(self._profile, asked, passes, heard))

    def report(self, name: str) -> float:
        """Prints the medians, and gives that of the host's time."""
        totals = [sum(gaps.values()) for gaps in self.host_s]
        host_s, (lower, _, upper) = statistics.median(totals), statistics.quantiles(totals)
        parts = (
            f"{part} {1000 * statistics.median(gaps.get(part, 0) for gaps in self.host_s):.1f}"
            for part in self.host_s[0]
        )
        print(
            f"  {name}: first audio {1000 * statistics.median(self.first_audio_s):.1f} ms, of which the host "
            f"{1000 * host_s:.1f} (quartiles {1000 * lower:.1f} and {1000 * upper:.1f})"
        )
        print(f"    {', '.join(parts)}")
        return host_s


def measure(pipeline: str, checkouts: dict[str, Path], requests: int) -> list[float]:
    with ExitStack() as stack:
        model, clip = (Path(stack.enter_context(TemporaryDirectory())) for _ in range(2))
        resolve(PIPELINES[pipeline].random_checkpoint or "")(model, False)
        servers = {name: Server(stack, checkout, pipeline, model) for name, checkout in checkouts.items()}
        write_reference_clip(clip / "voice.wav")
        for server in servers.values():
            server.connect(clip / "voice.wav")
        for number in range(_UNTIMED_REQUESTS + requests):
            for server in servers.values():
                server.ask(timed=number >= _UNTIMED_REQUESTS)
        print(f"{pipeline}, medians of {requests} requests:")
        return [server.report(name) for name, server in servers.items()]


@contextmanager
def _checkout(name: str) -> Iterator[Path]:
    if Path(name, "legato").is_dir():
        yield Path(name).resolve()
        return
    archive = subprocess.run(["git", "archive", "--", name], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        raise SystemExit(f"error: '{name}' is neither a checkout of Legato nor a commit of this one")
    with TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield Path(folder).resolve()


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pipelines", nargs="*", metavar="PIPELINE", help=f"default: {' and '.join(PROFILES)}")
    parser.add_argument("--against", metavar="CHECKOUT_OR_COMMIT")
    parser.add_argument("--requests", type=int, default=40)
    options = parser.parse_args(arguments)
    if not set(options.pipelines) <= set(PROFILES) or options.requests < 2:
        parser.error(f"choose pipelines from {', '.join(PROFILES)}, and at least 2 requests")

    met = True
    with ExitStack() as stack:
        checkouts = {"this tree": ROOT.resolve()}
        if options.against:
            checkouts[options.against] = stack.enter_context(_checkout(options.against))
        for pipeline in options.pipelines or PROFILES:
            ours, *others = measure(pipeline, checkouts, options.requests)
            for theirs in others:
                met &= (passed := ours <= _TARGET * theirs)
                print(f"  ratio {ours / theirs:.2f}: {'ok' if passed else 'MISSED'} (at most {_TARGET})")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
