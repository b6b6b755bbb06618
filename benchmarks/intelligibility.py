"""Whisper's word error rate on Legato's speech, beside its rate on `piper-tts`'s.

    python -m benchmarks.intelligibility [--model VOICE] [--takes N]

Both sides draw noise, and `piper-tts` takes no seed, so the figures move by a point or so from run to run;
more takes steady them. Exits with 1 if Legato is more than 2 points worse.
"""

import argparse

from benchmarks.piper_peer import PiperPeer
from benchmarks.sentences import VARIED
from legato import Client
from legato.models.piper import PIPELINE
from legato.process.supervisor import private_server
from legato.verify.whisper import Transcriber

ALLOWED_POINTS = 2.0


def score(name: str, whisper: Transcriber, texts: list[str], clips: list[bytes], sample_rate: int) -> float:
    """Prints what was misheard, and returns the word error rate in percent."""
    heard = [whisper.transcribe(clip, sample_rate) for clip in clips]
    for text, transcript in zip(texts, heard, strict=True):
        if whisper.word_error_rate([text], [transcript]):
            print(f"  {name}: {text!r} heard as {transcript!r}")
    percent = 100 * whisper.word_error_rate(texts, heard)
    print(f"{name}: {percent:.1f}% of words wrong")
    return percent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=PIPELINE.default_model)
    parser.add_argument("--takes", type=int, default=1, help="times that each sentence is spoken")
    arguments = parser.parse_args()
    texts = list(VARIED) * arguments.takes

    with private_server(model=arguments.model) as server, Client(server.grpc_address) as client:
        ours = [client.synthesize(text, seed=seed).read() for seed, text in enumerate(texts)]
    peer = PiperPeer(arguments.model)
    theirs = [b"".join(peer.stream(text)) for text in texts]

    whisper = Transcriber()
    our_percent = score("legato", whisper, texts, ours, peer.sample_rate)
    their_percent = score("piper-tts", whisper, texts, theirs, peer.sample_rate)
    return 0 if our_percent <= their_percent + ALLOWED_POINTS else 1


if __name__ == "__main__":
    raise SystemExit(main())
