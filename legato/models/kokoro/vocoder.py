"""Kokoro's decoder network: a passage's frames to its samples."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from legato.cpu.cores import Cores
from legato.cpu.graph import Signal
from legato.cpu.kernels.processor import Processor
from legato.cpu.layers import ConvLayer, Floats
from legato.cpu.whole import WholeGraph, WholeProgram
from legato.models.kokoro import spectra
from legato.models.kokoro.blocks import styled_block
from legato.models.kokoro.frames import ENERGY, PITCH, STYLE, STYLE_CHANNELS, TEXT, TEXT_CHANNELS
from legato.models.kokoro.weights import Weights

_GENERATOR = "decoder.generator"
_STRIDES = (10, 6)
_BRANCHES, _DILATIONS = 3, (1, 3, 5)
_LEAK, _LAST_LEAK = 0.1, 0.01
_FLOAT_TILES = {2: 5, 3: 8, 7: 10, 11: 6}
_INTEGER_TILES = {2: 3, 3: 14, 7: 18, 11: 22}
"""Rows that a convolution makes at once, by its taps."""


class Vocoder:
    """Runs the decoder network on the CPU, one passage at a time."""

    def __init__(self, weights: Weights, target: Processor) -> None:
        self.source = spectra.Source(weights)
        self._contours = [weights.conv(f"decoder.{name}_conv") for name in ("F0", "N")]
        self.program = WholeProgram(target, partial(_build, weights=weights), integers=True)

    def vocode(self, latents: Floats, noise: Floats, cores: Cores) -> Generator[float, None, Floats]:
        """`[frames, width]` to `[samples]`, the shape of `noise`. It pauses as `WholeProgram.run` does."""
        return self.excite(latents, spectra.analyse(self.source(latents[:, PITCH].ravel(), noise)), cores)

    def excite(self, latents: Floats, source: Floats, cores: Cores) -> Generator[float, None, Floats]:
        """The same, given the source's spectrum."""
        contours = map(_at_frame_rate, (latents[:, PITCH], latents[:, ENERGY]), self._contours)
        # The first level's convolution of the source has a stride, so its windows are laid out here.
        stride = _STRIDES[1]
        padded = np.pad(source, ((stride // 2, stride // 2), (0, 0))).ravel()
        windows = sliding_window_view(padded, 2 * stride * source.shape[1])[:: stride * source.shape[1]]
        inputs = [np.column_stack([latents[:, TEXT], *contours]), latents[:1, STYLE], windows, source]
        return spectra.synthesise((yield from self.program.run(inputs, cores)))


def _at_frame_rate(halves: Floats, layer: ConvLayer) -> Floats:
    """`[frames, 2]` to `[frames]`, by a convolution of three taps and stride 2."""
    before, first, second = layer.kernel.ravel()
    return (
        np.pad(halves[:-1, 1], (1, 0)) * before + halves[:, 0] * first + halves[:, 1] * second + layer.bias[0]
    )


def _build(graph: WholeGraph, weights: Weights) -> list[Signal]:
    """The inputs that `excite` lists, to the audio's spectrum `[rows, 2 * bins]`."""
    features, style = graph.input(TEXT_CHANNELS + 2), graph.input(STYLE_CHANNELS)
    sources = [
        graph.input(2 * _STRIDES[1] * 2 * spectra.BINS, rate=spectra.FRAME_ROWS // _STRIDES[1]),
        graph.input(2 * spectra.BINS, rate=spectra.FRAME_ROWS, extra=1),
    ]
    reminder = graph.convolve(features, _with_contours(weights.conv("decoder.asr_res.0")))
    x = styled_block(graph, weights, "decoder.encode", features, style)
    for block in range(4):
        x = styled_block(graph, weights, f"decoder.decode.{block}", graph.join(x, reminder), style)

    share = 1.0  # A level's mean is left as a sum. Leaky ReLU commutes with the division, so it moves on.
    for level, (stride, source) in enumerate(zip(_STRIDES, sources, strict=True)):
        layer = weights.transposed_conv(f"{_GENERATOR}.ups.{level}", stride=stride, input_gain=share)
        x = graph.upsample(x, layer, tile=_tile(graph, 2), leak=_LEAK)
        # The last level begins a row early. The model mirrors a row into that place, where this keeps the one
        # that the upsampling cropped. It lies in the silence before the first phoneme.
        x = replace(x, skipped=x.skipped - source.storage.extra)
        layer = weights.conv(f"{_GENERATOR}.noise_convs.{level}")
        source = graph.convolve(source, replace(layer, kernel=layer.kernel.reshape(1, source.channels, -1)))
        x = _branch(graph, weights, f"{_GENERATOR}.noise_res.{level}", source, style, [x])
        total: list[Signal] = []
        for branch in range(level * _BRANCHES, (level + 1) * _BRANCHES):
            total = [_branch(graph, weights, f"{_GENERATOR}.resblocks.{branch}", x, style, total)]
        x, share = total[0], 1 / _BRANCHES
    last = weights.conv(f"{_GENERATOR}.conv_post")
    if last.kernel.shape[2] != 2 * spectra.BINS:
        raise ValueError(f"its spectrum has not {spectra.BINS} bins")
    graph.integers = False  # this layer's rounding would go straight into the spectrum, and double the error
    return [
        graph.convolve(x, replace(last, kernel=last.kernel * share), tile=_tile(graph, 7), leak=_LAST_LEAK)
    ]


def _tile(graph: WholeGraph, taps: int) -> int:
    return (_INTEGER_TILES if graph.integers else _FLOAT_TILES)[taps]


def _with_contours(layer: ConvLayer) -> ConvLayer:
    """The layer, with two more channels that pass through it."""
    kernel = np.pad(layer.kernel, ((0, 0), (0, 2), (0, 2)))
    kernel[0, -2:, -2:] = np.eye(2)
    return ConvLayer(kernel, np.pad(layer.bias, ((0, 0), (0, 2))))


def _branch(
    graph: WholeGraph, weights: Weights, name: str, x: Signal, style: Signal, others: list[Signal]
) -> Signal:
    """Three residual units of two convolutions each over `x`, plus `others`."""
    for unit, dilation in enumerate(_DILATIONS):
        y, residuals = x, [x, *others] if dilation == _DILATIONS[-1] else [x]
        for link, spacing, added in ((1, dilation, []), (2, 1, residuals)):
            styling = weights.styling(f"{name}.adain{link}.{unit}")
            alpha = weights[f"{name}.alpha{link}.{unit}"]
            layer = weights.conv(f"{name}.convs{link}.{unit}", dilation=spacing)
            y = graph.instance_norm(y, style, styling, alpha)
            y = graph.convolve(y, layer, *added, tile=_tile(graph, len(layer.kernel)))
        x = y
    return x
