"""BigVGAN v2.

Signals are [rows, channels, 1, time]: as images they can lie channels-last, where a CPU runs the many
per-channel filters several times faster.
"""

import math
import re
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import MEL_BINS, VocoderConfig
from legato.nn.weights import Weights, load_module

_EDGE_KERNEL = 7
_ACTIVATION_REACH = 5  # samples, through both of its filters


def _polyphase_filters() -> tuple[Tensor, Tensor]:
    """The 12-tap half-band filter as [2, 7] kernels that double the rate, and that halve it."""
    attenuation_db = 2.285 * 5 * math.pi * 1.2 + 7.95
    window = torch.kaiser_window(12, periodic=False, beta=0.1102 * (attenuation_db - 8.7), device="cpu")
    taps = window * torch.sinc((torch.arange(12, device="cpu") - 5.5) / 2)
    taps /= taps.sum()
    down = torch.stack([F.pad(taps[1::2], (1, 0)), F.pad(taps[0::2], (0, 1))])
    return 2 * down.flip(0, 1), down


class AntiAliasedSnake(nn.Module):
    """SnakeBeta at twice the rate. Even and odd samples are two rows, so nothing is interleaved."""

    frequency: Tensor
    gain: Tensor
    up: Tensor
    down: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("frequency", torch.empty(channels, 1, 1))
        self.register_buffer("gain", torch.empty(channels, 1, 1))
        for name, kernel in zip(("up", "down"), _polyphase_filters(), strict=True):
            self.register_buffer(name, kernel.repeat(channels, 1, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        channels = x.shape[1]
        x = F.conv2d(F.pad(x, (3, 3, 0, 0), mode="replicate"), self.up, padding=(1, 0), groups=channels)
        x = x.addcmul_((x * self.frequency).sin_().square_(), self.gain)
        x = F.pad(x, (3, 3, 0, 0), mode="replicate")
        # The doubled signal starts on an even sample and ends on an odd one: those are what both rows repeat.
        x[:, :, 1, :3] = x[:, :, 0, :3]
        x[:, :, 0, -3:] = x[:, :, 1, -3:]
        return F.conv2d(x, self.down, groups=channels)


def _conv(inputs: int, outputs: int, kernel: int, dilation: int = 1, bias: bool = True) -> nn.Conv2d:
    padding = (0, kernel // 2 * dilation)
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=padding, dilation=(1, dilation), bias=bias)


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(_conv(channels, channels, kernel, dilation) for dilation in dilations)
        self.convs2 = nn.ModuleList(_conv(channels, channels, kernel) for _ in dilations)
        self.activations = nn.ModuleList(AntiAliasedSnake(channels) for _ in range(2 * len(dilations)))

    def forward(self, x: Tensor) -> Tensor:
        for index, (first, second) in enumerate(zip(self.convs1, self.convs2, strict=True)):
            x = second(self.activations[2 * index + 1](first(self.activations[2 * index](x)))).add_(x)
        return x


class BigVgan(nn.Module):
    def __init__(self, config: VocoderConfig) -> None:
        super().__init__()
        channels = config.upsample_initial_channel
        blocks = list(zip(config.resblock_kernel_sizes, config.resblock_dilation_sizes, strict=True))
        self.reach = _reach(config)
        """Mel frames, on each side, that a frame's samples depend on."""
        self.conv_pre = _conv(MEL_BINS, channels, _EDGE_KERNEL)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for rate, kernel in zip(config.upsample_rates, config.upsample_kernel_sizes, strict=True):
            padding = (0, (kernel - rate) // 2)
            self.ups.append(nn.ConvTranspose2d(channels, channels // 2, (1, kernel), (1, rate), padding))
            channels //= 2
            self.resblocks.extend(ResidualBlock(channels, *block) for block in blocks)
        self.activation_post = AntiAliasedSnake(channels)
        self.conv_post = _conv(channels, 1, _EDGE_KERNEL, bias=False)

    def forward(self, mel: Tensor) -> Tensor:
        """[rows, frames, MEL_BINS] to float32 samples [rows, frames * hop]."""
        x = self.conv_pre(mel.to(self.conv_pre.weight.dtype).mT[:, :, None])
        branches = len(self.resblocks) // len(self.ups)
        for stage, upsample in enumerate(self.ups):
            x = upsample(x)
            total = self.resblocks[stage * branches](x)
            for branch in range(1, branches):
                total += self.resblocks[stage * branches + branch](x)
            x = total.div_(branches)
        return self.conv_post(self.activation_post(x)).float().clamp_(-1, 1).flatten(1)


def _reach(config: VocoderConfig) -> int:
    per_stage = max(
        sum(kernel // 2 * (dilation + 1) + 2 * _ACTIVATION_REACH for dilation in dilations)
        for kernel, dilations in zip(
            config.resblock_kernel_sizes, config.resblock_dilation_sizes, strict=True
        )
    )
    reach = _EDGE_KERNEL // 2 + _ACTIVATION_REACH
    for rate, kernel in zip(config.upsample_rates[::-1], config.upsample_kernel_sizes[::-1], strict=True):
        reach = (reach + per_stage + kernel - 1 - (kernel - rate) // 2) // rate
    return reach + _EDGE_KERNEL // 2


def load_bigvgan(
    config: VocoderConfig, weights: Weights, device: torch.device, dtype: torch.dtype
) -> BigVgan:
    with torch.device("meta"):
        model = BigVgan(config)
    weights = weights.under("generator/")
    upsampler = (r"^(ups\.\d+)\.", r"\1.0.")

    def kernel(key: str, shape: torch.Size) -> Tensor:
        return weights.take(re.sub(*upsampler, key), (*shape[:2], shape[3]))[:, :, None]

    def snake(key: str, shape: torch.Size) -> Tensor:
        owner, _, name = key.rpartition(".")
        if name == "frequency":
            return weights.take(f"{owner}.act.alpha", shape[:1]).float().exp().view(shape)
        return 1 / (weights.take(f"{owner}.act.beta", shape[:1]).float().exp().view(shape) + 1e-9)

    derived: dict[str, Callable[[], Tensor]] = {
        key: partial(kernel if key.endswith("weight") else snake, key, blank.shape)
        for key, blank in model.state_dict().items()
        if not key.endswith("bias")
    }
    model = load_module(model, weights, device=device, dtype=dtype, renames=[upsampler], derived=derived)
    layout = torch.channels_last if device.type == "cpu" else torch.contiguous_format
    return model.to(dtype=dtype, memory_format=layout)  # type: ignore[call-overload]
