"""How loud a speaker is, found by having it say a few sentences.

`piper-tts` scales each sentence to its peak, which is not known while it streams. So each speaker gets the
one gain that takes a typical sentence's peak to just below full scale.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from legato.cpu.cores import Cores
from legato.cpu.layers import Floats
from legato.cpu.program import Feeder, Program, finish
from legato.models.piper.networks import Delivery, Latents, Networks
from legato.models.piper.vocoder import vocode

MAX_GAIN = 8.0
_TYPICAL_PEAK = 0.93
_COSTLY = 20e6  # multiplications a frame: more sentences on such a vocoder would add seconds to each start


class Calibrator:
    """Measures each speaker's gain when it is first needed, and remembers it."""

    def __init__(self, networks: Networks, vocoder: Program, deliveries: Sequence[Delivery]) -> None:
        self._networks = networks
        self._deliveries = deliveries[:2] if vocoder.multiplications > _COSTLY else deliveries
        self._vocoder: Program | None = vocoder
        self._known: dict[int, float] = {}
        self._lock = threading.Lock()
        self.lookahead = vocoder.lag

    def gain(self, speaker: int, cores: Cores) -> float:
        """Slow the first time for each speaker, since a voice may have hundreds."""
        if speaker not in self._known:
            with self._lock:
                if speaker not in self._known:
                    self._known[speaker] = self._measure(speaker, cores)
        return self._known[speaker]

    def expect_no_more_speakers(self) -> None:
        """Frees the vocoder."""
        self._vocoder = None

    def _measure(self, speaker: int, cores: Cores) -> float:
        sentences = [self._say(replace(delivery, speaker=speaker), cores) for delivery in self._deliveries]
        peak_db = np.mean([20 * math.log10(max(abs(audio).max(), 1e-9)) for audio in sentences])
        # Rounded, so that replicas on processors that round differently agree.
        return min(_TYPICAL_PEAK * 10 ** (-round(float(peak_db), 1) / 20), MAX_GAIN)

    def _say(self, delivery: Delivery, cores: Cores) -> Floats:
        assert self._vocoder is not None
        alignment = finish(self._networks.align(delivery, cores))
        latents = Latents(self._networks, delivery, alignment, cores, 0, alignment.frames)
        feeder = Feeder(self._vocoder, delivery.speaker, cores)
        audio = vocode(feeder, latents.pick(np.arange(alignment.frames)), last=True)
        return np.tanh(audio)
