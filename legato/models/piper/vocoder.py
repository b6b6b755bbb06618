"""HiFi-GAN's generator: latent frames to samples, short of its closing tanh."""

from dataclasses import replace

import numpy as np

from legato.cpu.graph import Graph, Signal
from legato.cpu.kernels.winograd import MAX_PRODUCTS
from legato.cpu.layers import ConvLayer, Floats
from legato.cpu.program import Feeder
from legato.models.piper.weights import VoiceWeights

BLOCK_FRAMES = 9
"""Tiles are chosen to fit this many frames, which at 22,050 Hz are the first 100 ms."""

_RUN_FRAMES = 4 * BLOCK_FRAMES
_LEAK, _LAST_LEAK = 0.1, 0.01
_MAX_TILE = 9  # beyond this the transforms cost as much as they save

Branch = list[list[ConvLayer]]
"""Residual units, each a chain of convolutions."""


def build_vocoder(graph: Graph, weights: VoiceWeights) -> list[Signal]:
    """`[frames, width]` to `[samples, 1]`."""
    first = weights.conv("dec.conv_pre").plus(weights.speaker_bias("dec.cond"))
    x = graph.convolve(graph.input(first.kernel.shape[1]), first)
    branches, levels = _branches(weights), weights.depth("dec.ups.{}")
    abreast = len(branches) // levels
    share = 1.0  # A level's mean is left as a sum. Leaky ReLU commutes with the division, so it moves on.
    for level in range(levels):
        layer = _scaled(weights.conv(f"dec.ups.{level}"), share)
        # At a row for each frame, reading the weights takes longer than multiplying by them.
        tile = 1 if x.rate == 1 else _best_tile(x, len(layer.kernel) // layer.stride, dilation=1)
        x = graph.upsample(x, layer, tile=tile, leak=_LEAK)
        total: list[Signal] = []
        for branch in sorted(branches[level * abreast :][:abreast], key=_reach):
            total = [_branch(graph, x, branch, total)]
        x, share = total[0], 1 / abreast
    samples = graph.to_one_channel(x, _scaled(weights.conv("dec.conv_post"), share), leak=_LAST_LEAK)
    weights.check_all_read("dec.")
    return [samples]


def vocode(feeder: Feeder, latents: Floats, *, last: bool) -> Floats:
    """Takes any number of frames through the vocoder, in runs that keep to the blocks and fit the cache."""
    first = _RUN_FRAMES if feeder.fed else feeder.lag + BLOCK_FRAMES
    runs = np.split(latents, range(first, len(latents), _RUN_FRAMES))
    return np.concatenate([feeder.push(run, last=last and run is runs[-1]) for run in runs]).ravel()


def _branch(graph: Graph, x: Signal, branch: Branch, total: list[Signal]) -> Signal:
    """The branch over `x`, plus the `total` of those before it."""
    for unit in branch:
        y = x
        for layer in unit:
            residuals = [] if layer is not unit[-1] else [x, *total] if unit is branch[-1] else [x]
            y = graph.convolve(
                y, layer, *residuals, tile=_best_tile(y, len(layer.kernel), layer.dilation), leak=_LEAK
            )
        x = y
    return x


def _best_tile(x: Signal, taps: int, dilation: int) -> int:
    """The largest tile that fits a block a whole number of times, or failing that the largest."""
    tiles = range(1 + taps % 2, min(_MAX_TILE, MAX_PRODUCTS - taps + 1) + 1, 2)
    return max(tiles, key=lambda tile: (BLOCK_FRAMES * x.rate % (tile * dilation) == 0, tile))


def _branches(weights: VoiceWeights) -> list[Branch]:
    """High-quality voices have two convolutions in each unit, and the others one."""
    chain = ("convs1", "convs2") if weights.has_conv("dec.resblocks.0.convs1.0") else ("convs",)
    return [
        [
            [weights.conv(f"dec.resblocks.{branch}.{link}.{unit}") for link in chain]
            for unit in range(weights.depth(f"dec.resblocks.{branch}.{chain[0]}.{{}}"))
        ]
        for branch in range(weights.depth(f"dec.resblocks.{{}}.{chain[0]}.0"))
    ]


def _reach(branch: Branch) -> int:
    return sum(layer.reach for unit in branch for layer in unit)


def _scaled(layer: ConvLayer, gain: float) -> ConvLayer:
    return replace(layer, kernel=layer.kernel * gain)
