"""Legato's three processes beside `piper-tts`: first audio, underrun, level, throughput and memory.

    python -m benchmarks.first_audio [--model VOICE] [--sentences N] [--clients N]

Legato is reached over HTTP, and shares the machine's cores with this client. `piper-tts` is called in this
process, so it pays for no server. The two sides take turns, so that a change in the machine's speed falls on
both. Exits with 1 if a target is missed.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx
import numpy as np
import psutil

from benchmarks import vocoder
from benchmarks.piper_peer import PiperPeer
from benchmarks.sentences import HELD_OUT
from legato.audio.silence import SilenceMeter
from legato.models.piper import PIPELINE
from legato.process.supervisor import private_server
from legato.streaming.playout import Playout

ENOUGH_S = 0.1
"""First audio is timed until this much has arrived, so that a token first chunk earns nothing."""
SETTLE_S = 0.1
"""Before each request, for the other side's threads to stop spinning."""

Speak = Callable[[str], Iterable[bytes]]


@dataclass(frozen=True)
class Heard:
    first_audio_s: float
    leading_silence_s: float
    underrun_s: float
    pcm: bytes


def over_http(client: httpx.Client, sample_rate: int, response_format: str, **fields: object) -> Speak:
    def speak(text: str) -> Iterator[bytes]:
        body = {
            "input": text,
            "response_format": response_format,
            "sample_rate": sample_rate,
            "seed": 1,
            **fields,
        }
        with client.stream("POST", "/v1/audio/speech", json=body) as response:
            yield from response.raise_for_status().iter_bytes()

    return speak


def listen(speak: Speak, text: str, sample_rate: int) -> Heard:
    time.sleep(SETTLE_S)
    playout, pcm, first_audio_s = Playout(0.0), b"", None
    start = time.perf_counter()
    for chunk in speak(text):
        now = time.perf_counter()
        playout.deliver(len(chunk) / 2 / sample_rate, now)
        pcm += chunk
        if first_audio_s is None and len(pcm) / 2 / sample_rate >= ENOUGH_S:
            first_audio_s = now - start
    assert first_audio_s is not None
    return Heard(first_audio_s, SilenceMeter(sample_rate).feed(pcm)[0].end_s, playout.underrun_s, pcm)


def replies_a_second(speak: Speak, texts: Sequence[str], clients: int) -> float:
    time.sleep(SETTLE_S)
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        assert all(pool.map(lambda text: b"".join(speak(text)), texts))
    return len(texts) / (time.perf_counter() - start)


def check(name: str, figures: str, met: bool, target: str) -> bool:
    print(f"{name:<13}{figures:<72}{'ok' if met else 'MISSED'} ({target})")
    return met


def compare_first_audio(ours: Sequence[Heard], theirs: Sequence[Heard]) -> list[bool]:
    our_s, their_s = (statistics.median(one.first_audio_s for one in side) for side in (ours, theirs))
    silences = [statistics.median(one.leading_silence_s for one in side) for side in (ours, theirs)]
    ratio = (our_s + max(0, silences[0] - silences[1])) / their_s
    figures = (
        f"median {our_s * 1e3:.0f} ms + {silences[0] * 1e3:.0f} silent, "
        f"piper-tts {their_s * 1e3:.0f} + {silences[1] * 1e3:.0f}: {ratio:.2f}"
    )
    underrun_s = max(one.underrun_s for one in ours)
    return [
        check("first audio", figures, ratio <= 0.15, "at most 0.15"),
        check("underrun", f"worst {underrun_s * 1e3:.0f} ms", underrun_s == 0, "none"),
    ]


def compare_level(ours: Sequence[Heard], theirs: Sequence[Heard]) -> bool:
    sides = [np.frombuffer(b"".join(one.pcm for one in side), "<i2") / 32767 for side in (ours, theirs)]
    our_db, their_db = (20 * np.log10(side.std()) for side in sides)
    clipped = int((abs(sides[0]) >= 1).sum())
    figures = f"{our_db:.1f} dBFS, piper-tts {their_db:.1f}; {clipped} samples clipped"
    return check("level", figures, abs(our_db - their_db) <= 1.5 and not clipped, "within 1.5 dB, none")


def compare_throughput(legato: Speak, peer: Speak, texts: Sequence[str], clients: int) -> bool:
    ours, theirs = [], []
    for peer_clients in (1, clients):  # piper-tts is given the better of the two
        ours.append(replies_a_second(legato, texts, clients))
        theirs.append(replies_a_second(peer, texts, peer_clients))
    our_rate, their_rate = statistics.mean(ours), max(theirs)
    figures = f"{our_rate:.2f} replies a second, piper-tts {their_rate:.2f}: {our_rate / their_rate:.2f}"
    return check("throughput", figures, our_rate >= 1.4 * their_rate, "at least 1.4")


def resident_mb(services: Iterable[psutil.Process]) -> tuple[float, str]:
    """The total, and each service's share in words."""
    sizes = {one.cmdline()[-1].removeprefix("legato_"): one.memory_info().rss / 1e6 for one in services}
    return sum(sizes.values()), ", ".join(f"{name} {size:.0f}" for name, size in sizes.items())


def check_memory(model: str) -> bool:
    total, shares = resident_mb(psutil.Process().children())
    most = 790 if model.endswith("medium") else 900
    return check("memory", f"{total:.0f} MB resident ({shares})", total < most, f"under {most}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=PIPELINE.default_model)
    parser.add_argument("--sentences", type=int, default=len(HELD_OUT))
    parser.add_argument("--clients", type=int, default=4, help="requests in flight for throughput")
    arguments = parser.parse_args()
    texts = HELD_OUT[: arguments.sentences]

    print(vocoder.report(arguments.model))
    peer = PiperPeer(arguments.model)
    rate, start = peer.sample_rate, time.perf_counter()
    with (
        private_server(model=arguments.model) as server,
        httpx.Client(base_url=server.http_url, timeout=120) as client,
    ):
        print(f"{'start-up':<13}{time.perf_counter() - start:.1f} s")
        # A whole-file request queues where a listener might be refused.
        streamed, whole = over_http(client, rate, "pcm"), over_http(client, rate, "wav")
        listen(streamed, "The first request connects, so it is not timed.", rate)
        pairs = [(listen(streamed, text, rate), listen(peer.stream, text, rate)) for text in texts]
        ours, theirs = zip(*pairs, strict=True)
        met = [*compare_first_audio(ours, theirs), compare_level(ours, theirs)]
        met += [compare_throughput(whole, peer.stream, texts, arguments.clients)]
        met.append(check_memory(arguments.model))
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
