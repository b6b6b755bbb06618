"""Keeps a vocoder's loudest samples from clipping."""

import numpy as np

from legato.contract.frames import Samples

_KNEE, _CEILING = 0.88, 0.99


def guard_peaks(samples: Samples) -> Samples:
    """Bends the few samples beyond the knee. It has no memory, so chunks and failover cannot change it."""
    (loud,), room = np.nonzero(abs(samples) > _KNEE), _CEILING - _KNEE
    peaks = samples[loud]
    samples[loud] = np.copysign(_KNEE + room * np.tanh((abs(peaks) - _KNEE) / room), peaks)
    return samples
