"""Turns recordings into figures, and figures into a verdict."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from legato.verify.speaking import Recording, Take
from legato.verify.whisper import Transcriber

_SAME_AUDIO_DB = 60.0
_MAX_EXTRA_ERROR = 0.05
"""How much higher one pass's word error rate may be than another's. Whisper itself varies by a few words."""


@dataclass(frozen=True)
class Sentence:
    text: str
    heard: str
    word_error_rate: float
    duration_s: float
    capped: bool


@dataclass(frozen=True)
class Score:
    """The figures of one pass over the test sentences."""

    name: str
    word_error_rate: float
    first_audio_s: float
    """The median."""
    real_time_factor: float
    """Seconds taken for each second of audio, over the whole pass."""
    same_audio: int
    """Sentences that match the first pass's in length and to 60 dB. In bf16, fewer than all is no fault."""
    sentences: Sequence[Sentence]


class Scorer:
    """Scores each recording against the text, and against the first recording that it was given."""

    def __init__(self, transcriber: Transcriber) -> None:
        self._transcriber = transcriber
        self._first: dict[str, tuple[Take, str]] = {}

    def score(self, recording: Recording) -> Score:
        sentences, same_audio = [], 0
        for take in recording.takes:
            first, heard = self._first.get(take.text) or (None, "")
            if first is None or not is_same_audio(first.pcm, take.pcm):
                heard = self._transcriber.transcribe(take.pcm, take.result.sample_rate)
            first, _ = self._first.setdefault(take.text, (take, heard))
            same_audio += is_same_audio(first.pcm, take.pcm)
            error_rate = self._transcriber.word_error_rate([take.text], [heard])
            sentences.append(
                Sentence(take.text, heard, error_rate, take.result.duration_s, take.result.capped)
            )
        return Score(
            recording.name,
            self._transcriber.word_error_rate([s.text for s in sentences], [s.heard for s in sentences]),
            statistics.median(take.result.first_audio_s or 0.0 for take in recording.takes),
            recording.elapsed_s / sum(sentence.duration_s for sentence in sentences),
            same_audio,
            sentences,
        )


def is_same_audio(ours: bytes, theirs: bytes) -> bool:
    if len(ours) != len(theirs):
        return False
    signal, other = (np.frombuffer(pcm, "<i2").astype(np.float64) for pcm in (ours, theirs))
    return bool(np.square(signal - other).sum() * 10 ** (_SAME_AUDIO_DB / 10) <= np.square(signal).sum())


def find_faults(scores: Sequence[Score], max_word_error_rate: float) -> list[str]:
    faults = []
    best = min(scores, key=lambda score: score.word_error_rate)
    for score in scores:
        rate = f"{score.name}: the word error rate is {score.word_error_rate:.1%}"
        if score.word_error_rate > max_word_error_rate:
            faults.append(f"{rate}, above the limit of {max_word_error_rate:.1%}")
        elif score.word_error_rate > best.word_error_rate + _MAX_EXTRA_ERROR:
            faults.append(f"{rate}, against {best.word_error_rate:.1%} for {best.name}")
        if capped := sum(sentence.capped for sentence in score.sentences):
            faults.append(f"{score.name}: the model ran on to its length cap in {capped} of the sentences")
    return faults
