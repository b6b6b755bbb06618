"""Follows where a stream of audio is silent. What it finds does not depend on how the audio was chunked."""

import math
from dataclasses import dataclass

import numpy as np

_AUDIBLE = 328  # -40 dBFS: above a vocoder's noise floor, below a soft consonant
_SHORTEST_PAUSE_S = 0.12  # a plosive's closure is shorter


@dataclass(frozen=True)
class Pause:
    start_s: float
    end_s: float


class SilenceMeter:
    """Takes mono s16le."""

    def __init__(self, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._pause = bytes(math.ceil(_SHORTEST_PAUSE_S * sample_rate))
        self._samples = 0
        self._sound_end = 0

    @property
    def total_s(self) -> float:
        return self._samples / self._sample_rate

    @property
    def trailing_s(self) -> float:
        """The silence at the end of the audio so far."""
        return (self._samples - self._sound_end) / self._sample_rate

    def feed(self, pcm: bytes) -> list[Pause]:
        """The pauses that end in this audio. Leading silence is one, however short."""
        samples = np.frombuffer(pcm, "<i2")
        audible = ((samples >= _AUDIBLE) | (samples <= -_AUDIBLE)).tobytes()  # bytes are quick to search
        before, self._samples = self._samples, self._samples + len(samples)
        pauses, start = [], audible.find(1)
        while start >= 0:
            if not self._sound_end or before + start - self._sound_end >= len(self._pause):
                pauses.append(
                    Pause(self._sound_end / self._sample_rate, (before + start) / self._sample_rate)
                )
            end = audible.find(self._pause, start)
            end = audible.rfind(1) + 1 if end < 0 else end
            self._sound_end, start = before + end, audible.find(1, end)
        return pauses
