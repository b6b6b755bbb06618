"""How far word times lie from the truth: Piper's from its own audio, and the gateway's estimate from Piper's.

    python -m benchmarks.word_times [--model VOICE]

The estimator serves the models that give no times. Here it hears Piper's audio in chunks, as the gateway
would. It knows a segment's length only once the talker has finished, so both extremes are measured: known
from the start, and guessed from the text until the end.
"""

import argparse
from collections.abc import Sequence

import numpy as np

from benchmarks.sentences import HELD_OUT, VARIED
from legato.audio.silence import SilenceMeter
from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, TalkRequest
from legato.models.piper import PIPELINE, decoder, talker
from legato.text import Reader
from legato.text.segment import Segment
from legato_gateway.session.words import WordClock

CHUNK_S = 0.5
NEAR_S = 0.2
"""A silence that ends further than this from any word's start lies inside a word."""


def starts(clock: WordClock, pcm: bytes, rate: int, length_s: float) -> list[float]:
    size = 2 * round(CHUNK_S * rate)
    words = [word for at in range(0, len(pcm), size) for word in clock.advance(pcm[at : at + size], length_s)]
    return [word.start_s for word in (*words, *clock.finish())]


def describe(name: str, errors_s: Sequence[float], bound_s: float) -> float:
    errors = np.abs(errors_s)
    median, p95 = np.quantile(errors, [0.5, 0.95])
    print(
        f"{name:<34}{len(errors):>4} words: median {median * 1e3:.0f} ms, p95 {p95 * 1e3:.0f} ms, "
        f"{np.mean(errors <= bound_s):.0%} within {bound_s * 1e3:.0f} ms"
    )
    return float(median)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default=PIPELINE.default_model)
    settings = StageSettings("piper", parser.parse_args().model)
    voice, vocoder = talker.load(settings), decoder.load(settings)
    rate = vocoder.spec.sample_rate

    reader = Reader(voice.capabilities)
    reader.push(" ".join((*HELD_OUT, *VARIED)))
    reader.flush()
    spoken: list[tuple[Segment, bytes, list[float]]] = []
    for seed, segment in enumerate(iter(reader.pop, None)):
        slot, steps = voice.open(voice.prompt(TalkRequest(segment.text, seed))), list[Spoken]()
        while not (steps and steps[-1].finish):
            steps += voice.step([(slot, 10_000)])
        frames = Frames.join([step.frames for step in steps])
        (decoded,) = vocoder.decode([Feed(vocoder.open(DecodeRequest(seed)), frames, last=True)])
        pcm, clock = (decoded.samples * 32767).astype("<i2").tobytes(), WordClock(segment, 0, rate)
        clock.set_timings([timing for step in steps for timing in step.timings], vocoder.spec.frame_s)
        spoken.append((segment, pcm, starts(clock, pcm, rate, 0)))

    s_per_char = sum(len(pcm) for _, pcm, _ in spoken) / 2 / rate / sum(len(one.text) for one, _, _ in spoken)
    after_pauses, known, guessed = [], [], []
    for segment, pcm, true in spoken:
        misses = (np.abs(np.subtract(true, pause.end_s)).min() for pause in SilenceMeter(rate).feed(pcm))
        after_pauses += [miss for miss in misses if miss < NEAR_S]
        for errors, length_s in ((known, len(pcm) / 2 / rate), (guessed, len(segment.text) * s_per_char)):
            errors += np.subtract(starts(WordClock(segment, 0, rate), pcm, rate, length_s), true).tolist()
    met = [
        describe("Piper's, after a pause", after_pauses, 0.08) < 0.08,
        describe("estimated, length known", known, 0.15) < 0.15,
        describe("estimated, length guessed", guessed, 0.15) < 0.15,
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
