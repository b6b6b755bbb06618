"""Whisper's word error rate on Legato's speech, beside its rate on `piper-tts`'s.

    python -m benchmarks.intelligibility [--model VOICE] [--takes N] [--short]

Both sides draw noise, and `piper-tts` takes no seed, so the figures move by a point or so from run to run;
more takes steady them. Exits with 1 if Legato is more than a point worse, or 8 points worse at twice the
speed. `--short` counts the misheard among 30 replies of a word or two instead.
"""

import argparse

from benchmarks.piper_peer import PiperPeer
from benchmarks.sentences import HELD_OUT, SHORT_REPLIES
from legato import Client
from legato.models.piper import PIPELINE
from legato.process.supervisor import private_server
from legato.verify.whisper import Transcriber

ALLOWED_POINTS, ALLOWED_POINTS_WHEN_FAST = 1.0, 8.0


def score(name: str, whisper: Transcriber, texts: list[str], clips: list[bytes], sample_rate: int) -> float:
    """Prints what was misheard, and returns the word error rate in percent."""
    heard = [whisper.transcribe(clip, sample_rate) for clip in clips]
    wrong = [pair for pair in zip(texts, heard, strict=True) if whisper.word_error_rate(pair[:1], pair[1:])]
    for text, transcript in wrong:
        print(f"  {name}: {text!r} heard as {transcript!r}")
    percent = 100 * whisper.word_error_rate(texts, heard)
    print(f"{name}: {percent:.1f}% of words wrong, in {len(wrong)} of {len(texts)} texts", flush=True)
    return percent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=PIPELINE.default_model)
    parser.add_argument("--takes", type=int, default=1, help="times that each text is spoken")
    parser.add_argument("--short", action="store_true", help="replies of a word or two")
    arguments = parser.parse_args()
    texts = list(SHORT_REPLIES if arguments.short else HELD_OUT) * arguments.takes

    with private_server(model=arguments.model) as server, Client(server.grpc_address) as client:
        ours = {
            speed: [
                client.synthesize(text, seed=seed, speed=speed, whole_file=True).read()
                for seed, text in enumerate(texts)
            ]
            for speed in ((1,) if arguments.short else (1, 2))
        }
    peer = PiperPeer(arguments.model)
    theirs = [b"".join(peer.stream(text)) for text in texts]

    whisper = Transcriber()
    usual = score("legato", whisper, texts, ours[1], peer.sample_rate)
    met = usual <= score("piper-tts", whisper, texts, theirs, peer.sample_rate) + ALLOWED_POINTS
    if 2 in ours:
        met &= (
            score("legato at speed 2", whisper, texts, ours[2], peer.sample_rate)
            <= usual + ALLOWED_POINTS_WHEN_FAST
        )
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
