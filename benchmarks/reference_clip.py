"""A stand-in for a voice to clone, for weights that cannot tell."""

import wave
from pathlib import Path

import numpy as np

from legato.contract.voices import Clip

_RATE = 24_000


def reference_clip(seconds: float = 5.0, transcript: str = "This is the voice to copy.") -> Clip:
    """A buzz that glides in pitch and pulses like syllables."""
    times = np.arange(int(seconds * _RATE)) / _RATE
    phase = np.cumsum(140 + 30 * np.sin(2 * np.pi * 0.7 * times)) / _RATE
    samples = 0.3 * (2 * (phase % 1) - 1) * (0.6 + 0.4 * np.sin(2 * np.pi * 4 * times))
    return Clip(samples.astype(np.float32), _RATE, transcript)


def write_reference_clip(path: Path) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, _RATE, 0, "NONE", ""))
        file.writeframes((32767 * reference_clip().samples).astype("<i2").tobytes())
