"""HiFi-GAN's generator: latent frames to samples."""

from dataclasses import replace

from legato.models.piper.convolution import DIRECT, Method, convolve, fast, in_step, reach, upsample
from legato.models.piper.graph import Graph, Signal
from legato.models.piper.weights import Conv, Weights

_LEAK = 0.1
_LAST_LEAK = 0.01

Block = list[list[Conv]]
"""Residual units, each a chain of convolutions."""

TUNE = dict(k3=8, k5=12, k7=12, k11=16, u1=5, u8=1, post=16)


def build_vocoder(graph: Graph, weights: Weights) -> Signal:
    """`latents` `[frames, width]` to `[samples, 1]`."""
    first = weights.conv("dec.conv_pre").plus(weights.speaker_bias("dec.cond"))
    x, _ = convolve(graph, graph.signal("latents", first.kernel.shape[1]), first, DIRECT)
    blocks = _residual_blocks(weights)
    levels = weights.depth("dec.ups.{}")
    branches = len(blocks) // levels
    gain = 1.0  # A level's mean is left as a sum: leaky ReLU commutes with the division, which moves on.
    for level in range(levels):
        layer = _scaled(weights.conv(f"dec.ups.{level}"), gain)
        x = upsample(
            graph,
            x,
            layer,
            DIRECT if x.rate == 1 or TUNE["u8"] == 1 else Method(TUNE["u8"], fast=True),
            leak=_LEAK,
        )
        x = _sum_of_blocks(graph, x, blocks[level * branches : (level + 1) * branches])
        gain = 1 / branches
    last = _scaled(weights.conv("dec.conv_post"), gain)
    to_whole_frames = -(x.lag + reach(last)) % x.rate
    # One output channel would leave the processor's vectors empty, so 16 samples are made abreast.
    x, _ = convolve(graph, x, last, Method(tile=16), leak=_LAST_LEAK, hold=to_whole_frames)
    weights.check_all_read("dec.")
    return graph.map("Tanh", x)


def _residual_blocks(weights: Weights) -> list[Block]:
    """High-quality voices have two convolutions in each unit, and the others one."""
    chain = ("convs1", "convs2") if weights.has_conv("dec.resblocks.0.convs1.0") else ("convs",)
    return [
        [
            [weights.conv(f"dec.resblocks.{block}.{link}.{unit}") for link in chain]
            for unit in range(weights.depth(f"dec.resblocks.{block}.{chain[0]}.{{}}"))
        ]
        for block in range(weights.depth(f"dec.resblocks.{{}}.{chain[0]}.0"))
    ]


def _sum_of_blocks(graph: Graph, x: Signal, blocks: list[Block]) -> Signal:
    reaches = [sum(reach(layer) for unit in block for layer in unit) for block in blocks]
    outputs = []
    for block, own_reach in zip(blocks, reaches, strict=True):
        y = _unit(graph, x, block[0], hold=max(reaches) - own_reach)  # keeps time with the widest block
        for unit in block[1:]:
            y = _unit(graph, y, unit)
        outputs.append(y)
    return replace(outputs[0], name=graph.sum(*(y.name for y in outputs)))


def _unit(graph: Graph, x: Signal, chain: list[Conv], hold: int = 0) -> Signal:
    y = x
    for layer in chain:
        y, window = convolve(graph, y, layer, _method(layer), leak=_LEAK, hold=hold if y is x else 0)
    residual = window.centre() if len(chain) == 1 else in_step(graph, x, y)
    return graph.map("Add", y, residual.name)


def _method(layer: Conv) -> Method:
    return fast(layer, TUNE[f"k{len(layer.kernel)}"])


def _scaled(layer: Conv, gain: float) -> Conv:
    return replace(layer, kernel=layer.kernel * gain)
