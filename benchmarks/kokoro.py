"""Kokoro on Legato's three processes, beside `kokoro-onnx` on the same weights.

    python -m benchmarks.kokoro [speed] [kernels] [words] [load]

speed    time to the first sound, speed, underrun and memory. The two sides take turns
kernels  the decoder's share of a core's peak, and how near each language's audio is to the ONNX graph's
words    Whisper's word error rate on both sides
load     the capacity in listeners, and then continuity under three times as many

Legato is reached over HTTP, and shares the machine's cores with this client. Exits with 1 if a target is
missed.
"""

import argparse
import asyncio
import re
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from benchmarks.first_audio import SETTLE_S, Heard, Speak, check, listen, over_http, resident_mb
from benchmarks.kokoro_peer import kokoro_peer
from benchmarks.sentences import HELD_OUT, VARIED
from benchmarks.vocoder import least_time_s, peak_rate
from legato import AsyncClient
from legato.bench import GrpcTarget, Listeners, Summary, Workload, run_load, summarise
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.cpu.cores import Cores
from legato.cpu.kernels.processor import host
from legato.cpu.program import finish
from legato.models.kokoro import decoder, spectra, talker
from legato.models.kokoro.frames import PITCH, SAMPLE_RATE, SPEC
from legato.process.supervisor import private_server
from tests.support.kokoro import OnnxGraph, kokoro_folder
from tests.support.piper import decibels

REPLIES = [f"{first} {second}" for first, second in zip(HELD_OUT, VARIED, strict=False)]
"""Nothing was tuned on these."""
ABROAD = {
    "af_heart": ("en", "The harbour was quiet before the fishing boats came home."),
    "am_michael": ("en", "Could you send me the figures by Tuesday?"),
    "bf_emma": ("en", "There is a small garden behind the old library."),
    "bm_george": ("en", "Nobody expected the bridge to open so soon."),
    "ef_dora": ("es", "Mañana por la tarde vamos a visitar el mercado de la ciudad."),
    "ff_siwis": ("fr", "Le train pour Lyon partira avec un peu de retard ce matin."),
    "hf_alpha": ("hi", "आज मौसम बहुत अच्छा है और हम बाज़ार जा रहे हैं।"),
    "if_sara": ("it", "La stazione si trova vicino alla piazza del mercato."),
    "pf_dora": ("pt", "Amanhã de manhã vamos tomar café perto da praia."),
}


@contextmanager
def legato(folder: Path) -> Iterator[httpx.Client]:
    start = time.perf_counter()
    with (
        private_server("kokoro", str(folder)) as server,
        httpx.Client(base_url=server.http_url, timeout=120) as client,
    ):
        print(f"{'start-up':<13}{time.perf_counter() - start:.1f} s")
        yield client


def timed(speak: Speak, text: str) -> tuple[Heard, float]:
    start = time.perf_counter()
    return listen(speak, text, SAMPLE_RATE), time.perf_counter() - start - SETTLE_S


def first_sound(name: str, pairs: Sequence[tuple[Heard, Heard]]) -> bool:
    ours, theirs = (
        statistics.median(one.first_audio_s + one.leading_silence_s for one in side)
        for side in zip(*pairs, strict=True)
    )
    figures = (
        f"median of {len(pairs)}: {ours * 1e3:.0f} ms, kokoro-onnx {theirs * 1e3:.0f}: {ours / theirs:.2f}"
    )
    return check(name, figures, ours <= 0.3 * theirs, "at most 0.3")


def peak_mb(processes: Sequence[psutil.Process]) -> float:
    """The most that each has had resident since this was last asked, added up."""
    total_kib = 0
    for folder in (Path(f"/proc/{process.pid}") for process in processes):
        total_kib += int(re.findall(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[0])
        (folder / "clear_refs").write_text("5")
    return total_kib * 1024 / 1e6


def speed(folder: Path, arguments: argparse.Namespace) -> list[bool]:
    texts = REPLIES[: arguments.replies]
    with legato(folder) as client, kokoro_peer(folder) as peer:
        services = [child for child in psutil.Process().children() if child.pid != peer.pid]
        loading_mb = peak_mb(services)
        sides = over_http(client, SAMPLE_RATE, "pcm"), peer.stream
        timed(sides[0], "The first request connects, so it is not timed.")
        runs = [[timed(speak, text) for speak in sides] for text in texts]
        total, shares = resident_mb(services)
        peer_mb = psutil.Process(peer.pid).memory_info().rss / 1e6
        serving_mb, peer_peak_mb = peak_mb(services), peak_mb([psutil.Process(peer.pid)])

    pairs = [(ours, theirs) for (ours, _), (theirs, _) in runs]
    met = [first_sound("first sound", pairs)]
    # The gateway ends a reply's first segment at a comma. These have none, so only the kernels help them.
    if uncut := [pair for pair, text in zip(pairs, HELD_OUT, strict=False) if "," not in text]:
        met.append(first_sound("  no comma", uncut))
    # By the time for the same text, since Legato keeps pauses that the peer trims.
    (our_s, our_audio_s), (their_s, their_audio_s) = (
        (sum(took_s for _, took_s in side), sum(len(heard.pcm) for heard, _ in side) / 2 / SAMPLE_RATE)
        for side in zip(*runs, strict=True)
    )
    figures = (
        f"{our_audio_s / our_s:.1f}x real time, kokoro-onnx {their_audio_s / their_s:.1f}x; "
        f"the same text {their_s / our_s:.1f} times as fast"
    )
    met.append(check("speed", figures, their_s >= 2 * our_s, "at least 2"))
    underrun_s = max(ours.underrun_s for ours, _ in pairs)
    met.append(check("underrun", f"worst {underrun_s * 1e3:.0f} ms", underrun_s == 0, "none"))
    figures = f"{total:.0f} MB ({shares}), kokoro-onnx {peer_mb:.0f}: {total / peer_mb:.2f}"
    met.append(check("memory", figures, total <= 1.5 * peer_mb, "at most 1.5"))
    ratio = max(loading_mb, serving_mb) / peer_peak_mb
    figures = (
        f"{loading_mb:.0f} MB loading, {serving_mb:.0f} serving, kokoro-onnx {peer_peak_mb:.0f}: {ratio:.2f}"
    )
    return [*met, check("  at peak", figures, ratio <= 1.5, "at most 1.5")]


def kernels(folder: Path, _: argparse.Namespace) -> list[bool]:
    settings, core, target = StageSettings("kokoro", str(folder)), Cores(1), host()
    speaker, vocoder, graph = talker.load(settings), decoder.load(settings).vocoder, OnnxGraph(folder)
    agreements, passages = {}, []
    for voice, (_, text) in ABROAD.items():
        ((ids, style),) = speaker.prompt(TalkRequest(text, 0, Voice(voice))).passages()
        latents = finish(speaker.predictor.predict(ids, style, 1.0, core)).latents
        noise = spectra.source_noise(0, 0, len(latents))
        source = spectra.analyse(vocoder.source(latents[:, PITCH].ravel(), noise))
        ours = finish(vocoder.excite(latents, source, core))
        agreements[voice] = decibels(graph(ids, style, 1.0, source)["audio"], ours)
        passages.append((latents, noise))

    latents, noise = passages[0]
    time_s = least_time_s(lambda: finish(vocoder.vocode(latents, noise, core)))
    peak = peak_rate(target.multiplies_pairs)
    rate = vocoder.program.multiplications * len(latents) / time_s
    print(
        f"{target.cpu}, {'int16' if target.multiplies_pairs else 'float32'}. On one core the decoder is "
        f"{len(latents) * SPEC.frame_s / time_s:.1f}x real time, "
        f"at {rate / 1e9:.0f} of a peak {peak / 1e9:.0f} G multiply-adds a second: {rate / peak:.0%}"
    )
    print(", ".join(f"{voice} {db:.0f}" for voice, db in agreements.items()))
    worst, best = min(agreements.values()), max(agreements.values())
    return [
        check("fidelity", f"{worst:.1f} to {best:.1f} dB from the ONNX graph", worst >= 40, "at least 40")
    ]


def words(folder: Path, arguments: argparse.Namespace) -> list[bool]:
    from benchmarks.intelligibility import score
    from legato.verify.whisper import Transcriber

    texts = REPLIES[: arguments.replies]
    with legato(folder) as client:
        ours = [b"".join(over_http(client, SAMPLE_RATE, "pcm")(text)) for text in texts]
        abroad = [
            b"".join(over_http(client, SAMPLE_RATE, "pcm", voice=voice)(text))
            for voice, (_, text) in ABROAD.items()
        ]
    with kokoro_peer(folder) as peer:
        theirs = [b"".join(peer.stream(text)) for text in texts]
    whisper = Transcriber()
    for (voice, (language, text)), pcm in zip(ABROAD.items(), abroad, strict=True):
        print(f"  {voice}: {text!r} heard as {whisper.transcribe(pcm, SAMPLE_RATE, language)!r}")
    our_rate, their_rate = (
        score(name, whisper, texts, clips, SAMPLE_RATE)
        for name, clips in (("legato", ours), ("kokoro-onnx", theirs))
    )
    figures, met = f"{our_rate:.1f}% wrong, kokoro-onnx {their_rate:.1f}%", our_rate <= min(3, their_rate + 1)
    return [check("words", figures, met, "at most 3%, and within a point")]


def load(folder: Path, arguments: argparse.Namespace) -> list[bool]:
    async def run(address: str, listeners: int, seconds: float) -> Summary:
        async with AsyncClient(address) as client:
            workload = Workload(Listeners(listeners), seconds, ramp_s=6, texts=REPLIES)
            summary = summarise(await run_load(GrpcTarget(client), workload))
        print(f"  {listeners} listeners: {summary}; worst gap {summary.underrun_max_s:.2f} s", flush=True)
        return summary

    with private_server("kokoro", str(folder)) as server:
        # The listeners that it feeds when more than enough are asking.
        capacity = round(asyncio.run(run(server.grpc_address, arguments.crowd, 25)).audio_per_s)
        summary = asyncio.run(run(server.grpc_address, 3 * capacity, arguments.seconds))
    figures = f"{summary.continuity:.1%} of {summary.admitted} replies, at 3 times a capacity of {capacity}"
    return [check("continuity", figures, summary.continuity >= 0.99, "at least 99%")]


PARTS = {part.__name__: part for part in (speed, kernels, words, load)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS), default=list(PARTS))
    parser.add_argument("--model", type=Path, help="a folder; by default, the hub's checkpoint")
    parser.add_argument("--replies", type=int, default=len(REPLIES))
    parser.add_argument("--crowd", type=int, default=25 * psutil.cpu_count(), help="to find the capacity")
    parser.add_argument("--seconds", type=float, default=80, help="of overload")
    arguments = parser.parse_args()
    folder = arguments.model or kokoro_folder()
    met = [each for name in arguments.parts for each in PARTS[name](folder, arguments)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
