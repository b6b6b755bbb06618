"""Kokoro's decoder network in PyTorch: frames and the source's spectrum, to the audio's spectrum."""

import torch
from torch import Tensor
from torch.nn import functional

from legato.models.kokoro.cuda.batching import mask_of
from legato.models.kokoro.cuda.layers import Layers
from legato.models.kokoro.frames import ENERGY, PITCH, STYLE, TEXT
from legato.models.kokoro.spectra import FRAME_ROWS
from legato.models.kokoro.weights import Weights
from legato.nn.kernels.snake import snake

_GENERATOR = "decoder.generator"
_STRIDES = (10, 6)
_BRANCHES, _DILATIONS = 3, (1, 3, 5)
_LEAK, _LAST_LEAK = 0.1, 0.01


class BatchVocoder:
    """Runs the decoder network on a padded batch. Nothing in it waits for the host, so it can be a graph."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.layers = Layers(
            weights, (name for name in weights.tensors if name.startswith("decoder.")), device
        )

    def __call__(self, latents: Tensor, source: Tensor, frames: Tensor) -> Tensor:
        """`latents` is `[rows, frames, width]`, and `frames` holds each row's length.

        `source` and the result are `[rows, 120 * frames + 1, 2 * bins]`, as `spectra.py` lays them out.
        """
        layers, style = self.layers, latents[:, 0, STYLE]
        x, mask = self._features(latents, mask_of(frames, latents.shape[1]), style)
        source_mask = mask_of(frames * FRAME_ROWS + 1, source.shape[1])
        for level, stride in enumerate(_STRIDES):
            x = layers.upsample(f"{_GENERATOR}.ups.{level}", functional.leaky_relu(x, _LEAK), mask, stride)
            if level == 0:
                mask, source_stride = mask.repeat_interleave(stride, 1), _STRIDES[1]
            else:  # a spectrum has one step more than the upsampling makes, which is mirrored into its start
                x, mask, source_stride = torch.cat([x[:, 1:2], x], 1), source_mask, 1
            excitation = layers.conv(
                f"{_GENERATOR}.noise_convs.{level}", source, source_mask, stride=source_stride
            )
            x = x + self._branch(f"{_GENERATOR}.noise_res.{level}", excitation, mask, style)
            names = (f"{_GENERATOR}.resblocks.{level * _BRANCHES + branch}" for branch in range(_BRANCHES))
            total = self._branch(next(names), x, mask, style)
            for name in names:
                total += self._branch(name, x, mask, style)
            x = total.div_(_BRANCHES)
        return layers.conv(f"{_GENERATOR}.conv_post", functional.leaky_relu_(x, _LAST_LEAK), mask)

    def _features(self, latents: Tensor, mask: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """The generator's input `[rows, 2 * frames, 512]`, and its mask."""
        layers, text, halves = self.layers, latents[..., TEXT], mask.repeat_interleave(2, 1)
        contours = [
            layers.conv(
                f"decoder.{name}_conv", latents[..., part].reshape(len(latents), -1, 1), halves, stride=2
            )
            for name, part in (("F0", PITCH), ("N", ENERGY))
        ]
        reminder = layers.linear("decoder.asr_res.0", text)
        x, mask = layers.styled_block("decoder.encode", torch.cat([text, *contours], -1), mask, style)
        for block in range(4):
            x = torch.cat([x, reminder, *contours], -1)
            x, mask = layers.styled_block(f"decoder.decode.{block}", x, mask, style)
        return x, mask

    def _branch(self, name: str, x: Tensor, mask: Tensor, style: Tensor) -> Tensor:
        """Three residual units of two convolutions each."""
        for unit, dilation in enumerate(_DILATIONS):
            y = x
            for link, spacing in ((1, dilation), (2, 1)):
                y = self.layers.instance_norm(f"{name}.adain{link}.{unit}", y, mask, style)
                alpha = self.layers[f"{name}.alpha{link}.{unit}"].flatten()
                y = snake(y, alpha, alpha.reciprocal())
                y = self.layers.conv(f"{name}.convs{link}.{unit}", y, mask, dilation=spacing)
            x = y.add_(x)
        return x
