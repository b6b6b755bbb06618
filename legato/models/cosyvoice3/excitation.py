"""The vocoder's source: pitch from mel, harmonics and noise from pitch, and their short-time spectrum."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.cosyvoice3.geometry import MEL_BINS, SAMPLE_RATE, SAMPLES_PER_FRAME
from legato.nn import noise

FFT = 16
HOP = 4
SPECTRUM_WIDTH = FFT + 2
HOPS_PER_FRAME = SAMPLES_PER_FRAME // HOP
HARMONICS = 9
PITCH_AHEAD = 3
PITCH_BEHIND = 8
SPECTRUM_BEHIND = 14
"""Hops that the widest of the vocoder's source convolutions looks back."""

_VOICED_ABOVE_HZ = 10
_AMPLITUDE = 0.1
_VOICED_NOISE = 0.003


def source_noise(frames: Tensor) -> Tensor:
    """`[..., 480, 9]`, uniform. The model's own is a 259 MB table that its checkpoint does not hold."""
    draws = noise.uniform(torch.zeros_like(frames), frames, SAMPLES_PER_FRAME * HARMONICS)
    return draws.unflatten(-1, (SAMPLES_PER_FRAME, HARMONICS))


def fourier_basis() -> Tensor:
    """`[16, 18]`: a frame of samples times this gives the real parts of its spectrum, then the imaginary."""
    spectrum = torch.fft.rfft(torch.eye(FFT, dtype=torch.float64, device="cpu"))
    return torch.cat([spectrum.real, spectrum.imag], dim=1).float()


class PitchPredictor(nn.Module):
    """Runs in float64, as the makers' does: an error in pitch piles up in the phase."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ahead = nn.Conv1d(MEL_BINS, width, PITCH_AHEAD + 1)
        self.behind = nn.ModuleList(nn.Conv1d(width, width, 3) for _ in range(PITCH_BEHIND // 2))
        self.out = nn.Linear(width, 1)

    def forward(self, mel: Tensor, first: Tensor) -> Tensor:
        """Mel `[rows, 8 + n + 3, 80]` to hertz `[rows, n]`, for the frames from `first` `[rows]` on."""
        x = F.elu(self.ahead(mel.double().transpose(1, 2)))
        frames = first[:, None, None] + torch.arange(
            -PITCH_BEHIND, x.shape[-1] - PITCH_BEHIND, device=x.device
        )
        begun = frames >= 0  # each layer pads with zeros of its own
        for conv in self.behind:
            x = F.elu(conv(x * begun[..., -x.shape[-1] :]))
        return self.out(x.transpose(1, 2))[..., 0].abs()


class Excitation(nn.Module):
    """Makes the vocoder's source signal from the pitch, and returns its spectrum."""

    analysis: Tensor  # [16, 18]

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear(HARMONICS, 1)
        window = torch.hann_window(FFT, device="cpu")
        self.register_buffer("analysis", fourier_basis() * window[:, None], persistent=False)

    def forward(self, pitch: Tensor, cycles: Tensor, start: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        """The spectrum for `n` frames from `start`, of a signal that lasts `total` frames.

        `pitch` is `[rows, 1 + n + 1]`, with a frame either side, and `cycles` `[rows]` is the fundamental's
        phase before it. Returns `[rows, 14 + 120 n + 1, 18]`, and the phase after each frame of `pitch`.
        """
        frames = start[:, None] + torch.arange(-1, pitch.shape[1] - 1, device=pitch.device)
        advance = pitch * (frames >= 0) * (SAMPLES_PER_FRAME / SAMPLE_RATE)
        phase = (cycles[:, None] + advance.cumsum(dim=1)).frac()
        return self._spectrum(self._samples(pitch, phase, frames), start, total), phase

    def _samples(self, pitch: Tensor, phase: Tensor, frames: Tensor) -> Tensor:
        """The model holds each harmonic at one value for a whole frame."""
        orders = torch.arange(1, HARMONICS + 1, device=pitch.device)
        sines = (2 * math.pi * phase[..., None, None] * orders).sin().float()  # [rows, frames, 1, 9]
        voiced = (pitch > _VOICED_ABOVE_HZ)[..., None, None]
        noise_gain = torch.where(voiced, _VOICED_NOISE, _AMPLITUDE / 3)
        waves = source_noise(frames).mul_(noise_gain).add_(sines * voiced, alpha=_AMPLITUDE)
        return self.mix(waves).tanh().flatten(1)

    def _spectrum(self, samples: Tensor, start: Tensor, total: Tensor) -> Tensor:
        """A centred transform: the signal is mirrored at both its ends."""
        device, origin = samples.device, start[:, None] * SAMPLES_PER_FRAME
        length = samples.shape[1] - 2 * SAMPLES_PER_FRAME
        wanted = origin + torch.arange(-SPECTRUM_BEHIND * HOP - FFT // 2, length + FFT // 2, device=device)
        last = total[:, None] * SAMPLES_PER_FRAME - 1
        mirrored = last - (last - wanted.abs()).abs()
        signal = samples.gather(1, (mirrored - origin + SAMPLES_PER_FRAME).clamp(0, samples.shape[1] - 1))
        centres = wanted[:, FFT // 2 : 1 - FFT // 2 : HOP, None]
        return signal.unfold(1, FFT, HOP) @ self.analysis * (centres >= 0)
