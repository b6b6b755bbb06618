"""The HiFT vocoder: mel to samples, a slice at a time, for segments of any age in one batch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.cosyvoice3.causal import CausalConv, ResBlock
from legato.models.cosyvoice3.excitation import (
    FFT,
    HOP,
    HOPS_PER_FRAME,
    PITCH_BEHIND,
    SPECTRUM_BEHIND,
    SPECTRUM_WIDTH,
    Excitation,
    PitchPredictor,
    fourier_basis,
)
from legato.models.cosyvoice3.geometry import MEL_BINS
from legato.nn.carry import Carry
from legato.nn.convolution import Conv
from legato.nn.precision import tf32

RATES = (8, 5, 3)
SOURCE_STRIDES = (15, 3, 1)
SOURCE_KERNELS = (7, 7, 11)
KERNELS = (3, 7, 11)
UPSAMPLE_TAPS = 3
"""Repeating each step and then convolving touches only this many distinct inputs, at each of the rates."""

FRAMES_BEHIND = PITCH_BEHIND + 1
FRAMES_AHEAD = 4
"""The mel that a slice needs either side of it."""
DELAY_SAMPLES = FFT // 2
"""A slice's samples start and end this much before its frames do."""

_OVERLAP = FFT // HOP
_PEAK = 0.99
_STATE_ALIGNMENT = 16  # lets a kernel load several of a row's values at once


class Stage(nn.Module):
    def __init__(self, channels: int, rate: int, source_stride: int, source_kernel: int) -> None:
        super().__init__()
        self._channels, self._source_stride = channels, source_stride
        self.up = CausalConv(2 * channels, rate * channels, UPSAMPLE_TAPS)
        self.source_down = Conv(
            SPECTRUM_WIDTH, channels, 2 * source_stride if source_stride > 1 else 1, stride=source_stride
        )
        self.source_block = ResBlock(channels, source_kernel)
        self.blocks = nn.ModuleList(ResBlock(channels, kernel) for kernel in KERNELS)

    def forward(self, x: Tensor, spectrum: Tensor, is_first: Tensor, carry: Carry) -> Tensor:
        x = self.up.carried(F.leaky_relu(x, 0.1), carry).reshape(len(x), -1, self._channels)
        if self._source_stride == 1:
            # The model mirrors one step onto the signal's start here, which delays the rest by one.
            delayed = carry.extend(x, 1)[:, :-1]
            delayed[:, 0] = torch.where(is_first[:, None], x[:, 1], delayed[:, 0])
            x = delayed
        source = self.source_down(spectrum[:, SPECTRUM_BEHIND + 1 - self._source_stride :])
        x = self.source_block(source[:, : x.shape[1]], carry).add_(x)
        first, *others = (block(x, carry) for block in self.blocks)
        return sum(others, first).div_(len(self.blocks))


class Hift(nn.Module):
    """The HiFT vocoder's network. Its caller keeps the state between slices."""

    synthesis: Tensor  # [18 * 4, 4]: four overlapping spectra to the hop of samples that they share
    overlap: Tensor  # [4, 4]: the weight that each of those spectra has in each of those samples

    def __init__(self, width: int, pitch_width: int) -> None:
        super().__init__()
        self.pitch = PitchPredictor(pitch_width)
        self.excitation = Excitation()
        self.conv_pre = Conv(MEL_BINS, width, FRAMES_AHEAD + 1)
        self.stages = nn.ModuleList(
            Stage(width >> (index + 1), *sizes)
            for index, sizes in enumerate(zip(RATES, SOURCE_STRIDES, SOURCE_KERNELS, strict=True))
        )
        self.conv_post = CausalConv(width >> len(RATES), SPECTRUM_WIDTH, 7)

        window = torch.hann_window(FFT, device="cpu")
        inverse = torch.linalg.pinv(fourier_basis().double(), rtol=1e-6).float() * window  # [18, 16]
        synthesis = inverse.view(SPECTRUM_WIDTH, _OVERLAP, HOP).flip(1).flatten(0, 1)
        self.register_buffer("synthesis", synthesis, persistent=False)
        self.register_buffer("overlap", window.square().view(_OVERLAP, HOP).flip(0), persistent=False)

    def blank_state(self) -> tuple[Tensor, Tensor]:
        """`state` and `cycles` of one segment that has been fed nothing."""
        convs = sum(conv.reach * conv.in_channels for conv in self.modules() if isinstance(conv, CausalConv))
        size = convs + self.conv_post.in_channels + (_OVERLAP - 1) * SPECTRUM_WIDTH
        state = self.synthesis.new_zeros(1, size + -size % _STATE_ALIGNMENT)
        return state, state.new_zeros(1, dtype=torch.float64)

    def forward(
        self, mel: Tensor, spans: Tensor, state: Tensor, cycles: Tensor, in_tf32: bool = False
    ) -> tuple[Tensor, ...]:
        """Returns samples `[rows, 480 width]`, and the next `state` and `cycles`.

        `mel` is `[rows, 9 + width + 4, 80]`, zero outside the signal. `spans` is `[rows, 3]`: the slice's
        first frame, its number of frames, and the whole signal's (anything larger, until it is known).
        One frame beyond the end releases the last samples.
        """
        start, frames, total = spans.unbind(1)
        spectrum, phase = self.excitation(self.pitch(mel, start - 1), cycles, start, total)
        carry = Carry(state, frames, mel.shape[1] - FRAMES_BEHIND - FRAMES_AHEAD)
        is_first = start == 0
        with tf32(in_tf32):
            x = self.conv_pre(mel[:, FRAMES_BEHIND:])
            for stage in self.stages:
                x = stage(x, spectrum, is_first, carry)
            x = self.conv_post.carried(F.leaky_relu(x), carry)
        samples = self._synthesise(x, start, total, carry)
        return samples, carry.next_state, phase.gather(1, frames[:, None] - 1)[:, 0]

    def _synthesise(self, x: Tensor, start: Tensor, total: Tensor, carry: Carry) -> Tensor:
        """The inverse transform, as one matrix product."""
        log_magnitude, angle = x.chunk(2, dim=-1)
        magnitude, phase = log_magnitude.exp().clamp_(max=100), angle.sin()
        spectra = carry.extend(
            torch.cat([magnitude * phase.cos(), magnitude * phase.sin()], -1), _OVERLAP - 1
        )
        hops = start[:, None] * HOPS_PER_FRAME + torch.arange(1 - _OVERLAP, x.shape[1], device=x.device)
        inside = ((hops >= 0) & (hops <= total[:, None] * HOPS_PER_FRAME)).to(x.dtype)
        summed = (spectra * inside[..., None]).unfold(1, _OVERLAP, 1).flatten(2) @ self.synthesis
        weight = inside.unfold(1, _OVERLAP, 1) @ self.overlap
        return (summed / weight.clamp_(min=1e-6)).flatten(1).clamp_(-_PEAK, _PEAK)
