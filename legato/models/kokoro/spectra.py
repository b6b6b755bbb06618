"""The two ends of Kokoro's vocoder: the spectrum of the source that excites it, and the inverse transform.

Both use a Hann window of 20 samples and a hop of 5, so a passage has 120 rows for each frame, and one more.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from legato.cpu.layers import Floats
from legato.models.kokoro.frames import FRAME_SAMPLES, SAMPLE_RATE
from legato.models.kokoro.weights import Weights

WINDOW, HOP = 20, 5
BINS = WINDOW // 2 + 1
FRAME_ROWS = FRAME_SAMPLES // HOP

_HALF_FRAME = FRAME_SAMPLES // 2
_LOWEST_PITCH = 10  # in hertz; anything lower is unvoiced
_TONE, _VOICED_NOISE, _UNVOICED_NOISE = 0.1, 0.003, 0.1 / 3

_TIMES = np.arange(WINDOW)
_HANN = np.sin(np.pi * _TIMES / WINDOW) ** 2
_WAVES = np.exp(-2j * np.pi * np.outer(_TIMES, np.arange(BINS)) / WINDOW).round(12) * _HANN[:, None]
_ANALYSIS = np.hstack([_WAVES.real, _WAVES.imag]).astype(np.float32) + 0  # [window, 2 * bins]
# The ONNX graph does not divide by the windows' overlap, so it is 1.5 times as loud as PyTorch. So is this.
_SYNTHESIS = (_ANALYSIS * np.tile([1, *[2] * (BINS - 2), 1], 2) / WINDOW).T.astype(np.float32)


class Source:
    """Nine harmonics of the pitch, and noise, mixed into one signal."""

    def __init__(self, weights: Weights) -> None:
        self._mix = weights["decoder.generator.m_source.l_linear.weight"].ravel()
        self._offset = weights["decoder.generator.m_source.l_linear.bias"]

    def __call__(self, pitch: Floats, noise: Floats) -> Floats:
        """`pitch` is `[2 * frames]` in hertz. `noise` is standard normal, and like the result `[samples]`."""
        # The phase is summed at each half frame's middle, and is linear between two middles.
        steps = pitch.astype(np.float64) / SAMPLE_RATE
        middles = (steps.cumsum() * _HALF_FRAME % 1).astype(np.float32)
        slopes = np.stack([[0, *steps[1:]], [*steps[1:], 0]], 1).astype(np.float32)  # before it, and after
        distances = np.arange(_HALF_FRAME, dtype=np.float32).reshape(2, -1) - (_HALF_FRAME - 1) / 2
        voiced = np.flatnonzero(pitch > _LOWEST_PITCH)
        phase = (middles[voiced, None, None] + slopes[voiced, :, None] * distances) * np.float32(2 * np.pi)

        # Clenshaw's recurrence sums the harmonics from one sine and one cosine.
        twice_cosine, total, before = 2 * np.cos(phase), np.float32(0), np.float32(0)
        for height in self._mix[::-1] * _TONE:
            total, before = twice_cosine * total - before + height, total
        # Each harmonic has noise of its own, and their weighted sum is again normal.
        levels = np.where(pitch > _LOWEST_PITCH, _VOICED_NOISE, _UNVOICED_NOISE) * np.linalg.norm(self._mix)
        signal = noise.reshape(-1, _HALF_FRAME) * levels.astype(np.float32)[:, None]
        # The model wraps a negative pitch to almost a cycle a sample, which inverts the glide towards it.
        tones = total * np.sin(phase) * np.where(slopes[voiced, :, None] < 0, np.float32(-1), np.float32(1))
        signal[voiced] += tones.reshape(-1, _HALF_FRAME)
        return np.tanh(signal + self._offset).ravel()


def source_noise(seed: int, first_frame: int, frames: int) -> Floats:
    """`[samples]`, for the passage that begins at that frame of its segment."""
    return np.random.default_rng([first_frame, seed]).standard_normal(frames * FRAME_SAMPLES, np.float32)


def analyse(signal: Floats) -> Floats:
    """`[samples]` to `[rows, 2 * bins]`: the magnitudes, and then the phases."""
    windows = sliding_window_view(np.pad(signal, WINDOW // 2, "reflect"), WINDOW)[::HOP]
    real, imaginary = (_product(windows, half) for half in np.hsplit(_ANALYSIS, 2))
    phases = np.arctan2(imaginary, real)
    phases[:, :: BINS - 1] = np.abs(phases[:, :: BINS - 1])  # these are real, whatever their zero's sign
    return np.hstack([np.sqrt(real * real + imaginary * imaginary), phases])


def synthesise(spectrum: Floats) -> Floats:
    """`[rows, 2 * bins]`, the log magnitudes and then the arcsines of the phases, to `[samples]`."""
    magnitudes, phases = (np.ascontiguousarray(half) for half in np.hsplit(spectrum, 2))
    magnitudes, phases = np.exp(magnitudes), np.sin(phases)
    parts = _product(np.hstack([magnitudes * np.cos(phases), magnitudes * np.sin(phases)]), _SYNTHESIS)
    signal = np.zeros((len(parts) + WINDOW // HOP - 1, HOP), np.float32)
    for hop, part in enumerate(np.hsplit(parts, WINDOW // HOP)):
        signal[hop : hop + len(part)] += part
    return signal.ravel()[WINDOW // 2 : -WINDOW // 2]


def _product(rows: Floats, matrix: Floats) -> Floats:
    """A frame at a time: for a larger product BLAS would wake threads of its own, which then spin."""
    rows = np.ascontiguousarray(rows)
    frames = rows[1:].reshape(-1, FRAME_ROWS, rows.shape[1]) @ matrix
    return np.vstack([rows[:1] @ matrix, frames.reshape(-1, matrix.shape[1])])
