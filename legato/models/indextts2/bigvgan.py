"""BigVGAN v2. Signals are [rows, time, channels]."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from legato.models.indextts2.config import MEL_BINS, VocoderConfig
from legato.nn.convolution import Conv, TransposedConv, store_channels_last
from legato.nn.kernels.filtered_snake import REACH, FilteredSnake
from legato.nn.weights import Weights, blank_weights, load_module

_EDGE_KERNEL = 7


class Activation(nn.Module):
    frequency: Tensor
    gain: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("frequency", torch.empty(channels))
        self.register_buffer("gain", torch.empty(channels))
        self.snake = FilteredSnake(channels)

    def forward(
        self,
        x: Tensor,
        steps: Tensor | None,
        before: Conv,
        update: Tensor | None = None,
        bias: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The activation is in the dtype of the convolution that it comes `before`."""
        return self.snake(x, self.frequency, self.gain, steps, update, bias, before.weight.dtype)


def _conv(inputs: int, outputs: int, kernel: int, dilation: int = 1, bias: bool = True) -> Conv:
    return Conv(inputs, outputs, kernel, padding=kernel // 2 * dilation, dilation=dilation, bias=bias)


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.convs1 = nn.ModuleList(_conv(channels, channels, kernel, dilation) for dilation in dilations)
        self.convs2 = nn.ModuleList(_conv(channels, channels, kernel) for _ in dilations)
        self.activations = nn.ModuleList(Activation(channels) for _ in range(2 * len(dilations)))

    def forward(self, x: Tensor, steps: Tensor | None) -> Tensor:
        """Each activation's kernel adds the bias, and the branch, that come before it."""
        branch: tuple[Tensor, ...] = ()
        for index, (first, second) in enumerate(zip(self.convs1, self.convs2, strict=True)):
            assert isinstance(first, Conv) and isinstance(second, Conv) and second.bias is not None
            x, hidden = self.activations[2 * index](x, steps, first, *branch)
            _, hidden = self.activations[2 * index + 1](
                first.unbiased(hidden), steps, second, bias=first.bias
            )
            branch = second.unbiased(hidden), second.bias
        update, bias = branch
        return x + update.add_(bias)


class BigVgan(nn.Module):
    """The vocoder's network, from mel to samples."""

    def __init__(self, config: VocoderConfig) -> None:
        super().__init__()
        channels = config.upsample_initial_channel
        blocks = list(zip(config.resblock_kernel_sizes, config.resblock_dilation_sizes, strict=True))
        self.reach = _reach(config)
        """Mel frames, on each side, that a frame's samples depend on."""
        self.conv_pre = _conv(MEL_BINS, channels, _EDGE_KERNEL)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for rate, kernel in zip(config.upsample_rates, config.upsample_kernel_sizes, strict=True):
            self.ups.append(TransposedConv(channels, channels // 2, kernel, rate, (kernel - rate) // 2))
            channels //= 2
            self.resblocks.extend(ResidualBlock(channels, *block) for block in blocks)
        self.activation_post = Activation(channels)
        self.conv_post = _conv(channels, 1, _EDGE_KERNEL, bias=False)

    def forward(self, mel: Tensor, frames: Tensor | None = None) -> Tensor:
        """[rows, width, MEL_BINS] to float32 samples [rows, width * hop].

        A row may hold fewer `frames` [rows] than that, followed by zeros. Its samples are those that it would
        give alone, because every convolution sees zeros beyond its end.
        """
        width, branches = mel.shape[1], len(self.resblocks) // len(self.ups)
        inside = None if frames is None else torch.arange(width, device=mel.device) < frames[:, None]
        steps = None
        x = self.conv_pre(mel)
        for stage, upsample in enumerate(self.ups):
            if inside is not None:
                x.unflatten(1, (width, -1)).mul_(inside[:, :, None, None])
            x = upsample(x)
            steps = None if frames is None else frames * (x.shape[1] // width)
            total = self.resblocks[stage * branches](x, steps)
            for branch in range(1, branches):
                total += self.resblocks[stage * branches + branch](x, steps)
            x = total.div_(branches)
        return (
            self.conv_post(self.activation_post(x, steps, self.conv_post)[1]).float().clamp_(-1, 1).flatten(1)
        )


def _reach(config: VocoderConfig) -> int:
    per_stage = max(
        sum(kernel // 2 * (dilation + 1) + 2 * REACH for dilation in dilations)
        for kernel, dilations in zip(
            config.resblock_kernel_sizes, config.resblock_dilation_sizes, strict=True
        )
    )
    reach = _EDGE_KERNEL // 2 + REACH
    for rate, kernel in zip(config.upsample_rates[::-1], config.upsample_kernel_sizes[::-1], strict=True):
        reach = (reach + per_stage + kernel - 1 - (kernel - rate) // 2) // rate
    return reach + _EDGE_KERNEL // 2


def load_bigvgan(
    config: VocoderConfig, weights: Weights, device: torch.device, dtype: torch.dtype
) -> BigVgan:
    """Either 16-bit `dtype` gives float16 residual branches: bfloat16 leaves the audio 24 dB from float32's.

    The sines magnify every error, so their own weights stay in float32. So does the path that the branches
    add to, which is 3% of the arithmetic and would be most of the error.
    """
    with blank_weights():
        model = BigVgan(config)
    weights = weights.under("generator/")

    def snake(key: str, shape: torch.Size) -> Tensor:
        owner, _, name = key.rpartition(".")
        if name == "frequency":
            return weights.take(f"{owner}.act.alpha", shape).float().exp()
        return 1 / (weights.take(f"{owner}.act.beta", shape).float().exp() + 1e-9)

    derived: dict[str, Callable[[], Tensor]] = {
        key: partial(snake, key, blank.shape)
        for key, blank in model.state_dict().items()
        if key.endswith(("frequency", "gain"))
    }
    renames = [(r"^(ups\.\d+)\.", r"\1.0.")]
    load_module(model, weights, device=device, dtype=torch.float32, renames=renames, derived=derived)
    if dtype != torch.float32:
        for conv in (*model.resblocks.modules(), model.conv_post):
            if isinstance(conv, Conv):
                conv.half()
    store_channels_last(model)
    return model
