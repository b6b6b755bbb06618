"""How loud a speaker is and how long it waits before it speaks, found by having it say a few sentences.

`piper-tts` scales each sentence to its peak, which a stream cannot know in advance. So each speaker gets the
one gain that takes a typical sentence's peak to just below full scale.
"""

import math
import threading
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from legato.models.piper.cores import Cores
from legato.models.piper.networks import Alignment, Delivery, Latents, Networks
from legato.models.piper.program import Feeder, Program
from legato.models.piper.vocoder import vocode
from legato.models.piper.weights import Floats

MAX_GAIN = 8.0
_TYPICAL_PEAK = 0.93
_SILENCE = 10 ** (-50 / 20)  # a frame's level after the gain: 33 dB below speech, and 10 below a soft "f"
_COSTLY = 20e6  # multiplications a frame: more sentences on such a vocoder would add seconds to each start
_MOST_TRIMMED = 24  # frames


@dataclass(frozen=True)
class Calibration:
    gain: float
    leading_frames: int
    """The most silent frames that a segment is searched for. 0 if the speaker starts at once."""


class Calibrator:
    def __init__(self, networks: Networks, vocoder: Program, deliveries: Sequence[Delivery]) -> None:
        self._networks = networks
        self._deliveries = deliveries[:2] if vocoder.multiplications > _COSTLY else deliveries
        self._vocoder: Program | None = vocoder
        self._known: dict[int, Calibration] = {}
        self._lock = threading.Lock()
        self.lookahead = vocoder.lag

    def calibration(self, speaker: int, cores: Cores) -> Calibration:
        """Slow the first time for each speaker, since a voice may have hundreds."""
        if speaker not in self._known:
            with self._lock:
                if speaker not in self._known:
                    self._known[speaker] = self._measure(speaker, cores)
        return self._known[speaker]

    def expect_no_more_speakers(self) -> None:
        """Frees the vocoder, unless `frames_to_trim` will need it."""
        if not any(known.leading_frames for known in self._known.values()):
            self._vocoder = None

    def frames_to_trim(self, opening: Floats, speaker: int, cores: Cores) -> int:
        """Listens to a segment's first latents. Durations do not tell: a sound may begin with silence."""
        assert self._vocoder is not None
        audio = Feeder(self._vocoder, speaker, cores).push(opening, last=False)
        return _frames_to_trim(audio.reshape(-1, self._vocoder.rate) * self._known[speaker].gain)

    def _measure(self, speaker: int, cores: Cores) -> Calibration:
        sentences = [self._say(replace(delivery, speaker=speaker), cores) for delivery in self._deliveries]
        peak_db = np.mean([20 * math.log10(max(abs(audio).max(), 1e-9)) for audio in sentences])
        # Rounded, so that replicas on processors that round differently agree.
        gain = min(_TYPICAL_PEAK * 10 ** (-round(float(peak_db), 1) / 20), MAX_GAIN)
        most = max(_frames_to_trim(audio[:_MOST_TRIMMED] * gain) for audio in sentences)
        return Calibration(gain, most and most + 2)

    def _say(self, delivery: Delivery, cores: Cores) -> Floats:
        """`[frames, samples]`."""
        assert self._vocoder is not None
        alignment = _finish(self._networks.align(delivery, cores))
        latents = Latents(self._networks, delivery, alignment, cores, 0, alignment.frames)
        feeder = Feeder(self._vocoder, delivery.speaker, cores)
        audio = vocode(feeder, latents.pick(np.arange(alignment.frames)), last=True)
        return np.tanh(audio).reshape(-1, self._vocoder.rate)


def _frames_to_trim(audio: Floats) -> int:
    """Of `[frames, samples]`. The last silent frame stays, for an onset that has only just begun."""
    silent = np.square(audio).mean(1) < _SILENCE**2
    return max(0, int(np.logical_and.accumulate(silent).sum()) - 1)


def _finish(aligning: Generator[int, None, Alignment]) -> Alignment:
    while True:
        try:
            next(aligning)
        except StopIteration as end:
            return end.value
