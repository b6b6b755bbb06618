"""Finds and trims silence in audio that arrives in pieces, wherever the pieces were cut."""

import math
from dataclasses import dataclass

import numpy as np

_AUDIBLE = 328  # -40 dBFS: above a vocoder's noise floor, below a soft consonant
_SHORTEST_PAUSE_S = 0.12  # a plosive's closure is shorter
_ONSET_POWER = 104**2  # -50 dBFS over a window: 10 dB below a soft "f"
_ONSET_WINDOW_S = 0.005
_KEPT_WINDOWS = 2  # before the first that sounds, for an onset that has only just begun
_LONGEST_LEAD_S = 2.0


@dataclass(frozen=True)
class Pause:
    """A run of silence within speech."""

    start_s: float
    end_s: float


class SilenceMeter:
    """Measures the silences in mono s16le."""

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


class LeadTrimmer:
    """Drops the silence before the first sound, from mono s16le.

    Audio that ends without a sound, or has none in its first two seconds, is taken to be quiet on purpose and
    is kept whole.
    """

    def __init__(self, sample_rate: int) -> None:
        self._window = max(1, round(_ONSET_WINDOW_S * sample_rate))
        self._longest = round(_LONGEST_LEAD_S / _ONSET_WINDOW_S) * self._window
        self._held: bytes | None = b""
        self.trimmed = 0
        """In samples. It is final once any audio has been returned."""

    def feed(self, pcm: bytes, *, last: bool) -> bytes:
        if self._held is None:
            return pcm
        pcm, window = self._held + pcm, self._window
        searched = min(len(pcm) // 2, self._longest) // window * window
        windows = np.frombuffer(pcm, "<i2", searched).reshape(-1, window).astype(np.float32)
        if len(sounding := np.flatnonzero(np.square(windows).mean(1) >= _ONSET_POWER)):
            self.trimmed = max(0, int(sounding[0]) - _KEPT_WINDOWS) * window
        elif not last and searched < self._longest:
            self._held = pcm
            return b""
        self._held = None
        return pcm[2 * self.trimmed :]
