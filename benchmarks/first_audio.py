"""Legato's three processes beside `piper-tts`: first audio, underrun, throughput under load, and memory.

    python -m benchmarks.first_audio [--model VOICE] [--sentences N] [--clients N]

Legato is reached through the SDK over real sockets, and shares the machine's cores with this client. The two
sides take turns, so that a change in the machine's speed falls on both. Exits with 1 if a target is missed.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.piper_peer import PiperPeer
from legato import Client
from legato.bench import SENTENCES
from legato.models.piper import PIPELINE
from legato.process.supervisor import private_server
from legato.streaming.playout import Playout

ENOUGH_S = 0.1
"""First audio is timed until this much has arrived, so that a token first chunk earns nothing."""
SETTLE_S = 0.1
"""Before each request, for the other side's threads to stop spinning."""


def listen(client: Client, text: str) -> tuple[float, float]:
    """Seconds to first audio, and of underrun."""
    playout, received_s, first_audio_s = Playout(0.0), 0.0, None
    start = time.perf_counter()
    with client.synthesize(text, seed=1) as audio:
        for chunk in audio:
            now, length_s = time.perf_counter(), len(chunk.pcm) / 2 / chunk.sample_rate
            playout.deliver(length_s, now)
            received_s += length_s
            if first_audio_s is None and received_s >= ENOUGH_S:
                first_audio_s = now - start
    assert first_audio_s is not None
    return first_audio_s, playout.underrun_s


def fetch(client: Client, text: str) -> float:
    """Seconds of audio. A whole-file request queues where a listener might be refused."""
    with client.synthesize(text, seed=1, whole_file=True) as audio:
        audio.read()
    return audio.result.duration_s


def throughput(speak: Callable[[str], float], texts: Sequence[str], clients: int) -> float:
    """Seconds of audio a second, with `clients` requests in flight."""
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(speak, texts)) / (time.perf_counter() - start)


def check(name: str, figures: str, met: bool, target: str) -> bool:
    print(f"{name:<13}{figures:<66}{'ok' if met else 'MISSED'} ({target})")
    return met


def compare_first_audio(client: Client, peer: PiperPeer, texts: Sequence[str]) -> list[bool]:
    ours, theirs = [], []
    for text in texts:
        time.sleep(SETTLE_S)
        ours.append(listen(client, text))
        time.sleep(SETTLE_S)
        theirs.append(peer.time(text).first_audio_s)
    our_s, their_s = statistics.median(first for first, _ in ours), statistics.median(theirs)
    underrun_s = max(underrun for _, underrun in ours)
    figures = f"median {our_s * 1e3:.0f} ms, piper-tts {their_s * 1e3:.0f} ms: {our_s / their_s:.2f}"
    return [
        check("first audio", figures, our_s <= 0.25 * their_s, "at most 0.25"),
        check("underrun", f"worst {underrun_s * 1e3:.0f} ms", underrun_s == 0, "none"),
    ]


def compare_throughput(client: Client, peer: PiperPeer, texts: Sequence[str], clients: int) -> bool:
    ours, theirs = [], []
    for peer_clients in (1, clients):  # piper-tts is given the better of the two
        time.sleep(SETTLE_S)
        ours.append(throughput(lambda text: fetch(client, text), texts, clients))
        theirs.append(throughput(lambda text: peer.time(text).audio_s, texts, peer_clients))
    our_rate, their_rate = statistics.mean(ours), max(theirs)
    figures = f"{our_rate:.1f}x real time, piper-tts {their_rate:.1f}x: {our_rate / their_rate:.2f}"
    return check("throughput", figures, our_rate >= 0.9 * their_rate, "at least 0.9")


def check_memory() -> bool:
    services = {child.cmdline()[-1]: child.memory_info().rss / 1e6 for child in psutil.Process().children()}
    total = sum(services.values())
    shares = ", ".join(f"{name.removeprefix('legato_')} {size:.0f}" for name, size in services.items())
    return check("memory", f"{total:.0f} MB resident ({shares})", total < 900, "under 900")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=PIPELINE.default_model)
    parser.add_argument("--sentences", type=int, default=len(SENTENCES))
    parser.add_argument("--clients", type=int, default=8, help="requests in flight for throughput")
    arguments = parser.parse_args()
    texts = SENTENCES[: arguments.sentences]

    peer = PiperPeer(arguments.model)
    start = time.perf_counter()
    with private_server(model=arguments.model) as server, Client(server.grpc_address) as client:
        print(f"{'start-up':<13}{time.perf_counter() - start:.1f} s")
        fetch(client, "The first request connects, so it is not timed.")
        met = compare_first_audio(client, peer, texts)
        met += [compare_throughput(client, peer, texts, arguments.clients), check_memory()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
