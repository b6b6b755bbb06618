"""HiFi-GAN's generator: latent frames to samples."""

from dataclasses import replace

from legato.models.piper.convolution import Direct, Method, Winograd, convolve, in_step, reach, upsample
from legato.models.piper.graph import Graph, Signal
from legato.models.piper.weights import Conv, Weights
from legato.models.piper.winograd import MAX_PRODUCTS

BLOCK_FRAMES = 9
"""Tiles are chosen to fit this many frames, which at 22,050 Hz are the first 100 ms."""

_LEAK, _LAST_LEAK = 0.1, 0.01
_MAX_TILE = 9  # beyond this the transforms cost as much as they save
_SAMPLES_ABREAST = 16  # the last layer has one channel, which would leave the processor's vectors empty

Branch = list[list[Conv]]
"""Residual units, each a chain of convolutions."""


def build_vocoder(graph: Graph, weights: Weights) -> Signal:
    """`[frames, width]` to `[samples, 1]`, which lag by a whole number of frames."""
    first = weights.conv("dec.conv_pre").plus(weights.speaker_bias("dec.cond"))
    x, _ = convolve(graph, graph.signal("latents", first.kernel.shape[1]), first, Direct())
    branches, levels = _branches(weights), weights.depth("dec.ups.{}")
    abreast = len(branches) // levels
    gain = 1.0  # A level's mean is left as a sum. Leaky ReLU commutes with the division, so it moves on.
    for level in range(levels):
        layer = _scaled(weights.conv(f"dec.ups.{level}"), gain)
        x = upsample(graph, x, layer, _upsampling_method(x, layer), leak=_LEAK)
        x = _sum_of_branches(graph, x, branches[level * abreast : (level + 1) * abreast])
        gain = 1 / abreast
    last = _scaled(weights.conv("dec.conv_post"), gain)
    hold = -(x.lag + reach(last)) % x.rate
    x, _ = convolve(graph, x, last, Direct(_SAMPLES_ABREAST), leak=_LAST_LEAK, hold=hold)
    weights.check_all_read("dec.")
    return graph.map("Tanh", x)


def _branches(weights: Weights) -> list[Branch]:
    """High-quality voices have two convolutions in each unit, and the others one."""
    chain = ("convs1", "convs2") if weights.has_conv("dec.resblocks.0.convs1.0") else ("convs",)
    return [
        [
            [weights.conv(f"dec.resblocks.{branch}.{link}.{unit}") for link in chain]
            for unit in range(weights.depth(f"dec.resblocks.{branch}.{chain[0]}.{{}}"))
        ]
        for branch in range(weights.depth(f"dec.resblocks.{{}}.{chain[0]}.0"))
    ]


def _sum_of_branches(graph: Graph, x: Signal, branches: list[Branch]) -> Signal:
    reaches = [sum(reach(layer) for unit in branch for layer in unit) for branch in branches]
    outputs = []
    for branch, own_reach in zip(branches, reaches, strict=True):
        y = _unit(graph, x, branch[0], hold=max(reaches) - own_reach)  # keeps time with the widest branch
        for unit in branch[1:]:
            y = _unit(graph, y, unit)
        outputs.append(y)
    return replace(outputs[0], name=graph.sum(*(y.name for y in outputs)))


def _unit(graph: Graph, x: Signal, chain: list[Conv], hold: int = 0) -> Signal:
    y = x
    for layer in chain:
        method = _best_tile(x, len(layer.kernel), layer.dilation)
        y, window = convolve(graph, y, layer, method, leak=_LEAK, hold=hold if y is x else 0)
    residual = window.centre() if len(chain) == 1 else in_step(graph, x, y)
    return graph.map("Add", y, residual.name)


def _upsampling_method(x: Signal, layer: Conv) -> Method:
    """With two taps Winograd saves little: it pays only with many rows and many channels."""
    if x.rate == 1 or x.channels < 128:
        return Direct()
    return _best_tile(x, len(layer.kernel) // layer.stride, dilation=1)


def _best_tile(x: Signal, taps: int, dilation: int) -> Winograd:
    """The largest tile that fits a block a whole number of times, or failing that the largest."""
    rows = BLOCK_FRAMES * x.rate
    tiles = range(1 + taps % 2, min(_MAX_TILE, MAX_PRODUCTS - taps + 1) + 1, 2)
    return Winograd(max(tiles, key=lambda tile: (rows % (tile * dilation) == 0, tile)))


def _scaled(layer: Conv, gain: float) -> Conv:
    return replace(layer, kernel=layer.kernel * gain)
