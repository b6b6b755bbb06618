"""Follows where a stream of audio is silent. What it finds does not depend on how the audio was chunked."""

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
        audible = np.flatnonzero((samples >= _AUDIBLE) | (samples <= -_AUDIBLE)) + self._samples
        self._samples += len(samples)
        if not len(audible):
            return []
        quiet_from = np.concatenate([[self._sound_end], audible[:-1] + 1])
        is_pause = (audible - quiet_from >= _SHORTEST_PAUSE_S * self._sample_rate) | (quiet_from == 0)
        self._sound_end = int(audible[-1]) + 1
        return [
            Pause(start / self._sample_rate, end / self._sample_rate)
            for start, end in zip(quiet_from[is_pause].tolist(), audible[is_pause].tolist(), strict=True)
        ]
