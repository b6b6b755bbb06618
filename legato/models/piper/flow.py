"""VITS's normalising flow, in reverse: samples of the prior to the vocoder's latents."""

from dataclasses import replace

import numpy as np

from legato.cpu.graph import Graph, Signal
from legato.cpu.layers import ConvLayer
from legato.models.piper.weights import VoiceWeights

TILE = 4
"""Frames that its convolutions make together."""


def build_flow(graph: Graph, weights: VoiceWeights) -> list[Signal]:
    """`[frames, width]` to the same shape."""
    steady, moved = graph.input(2 * weights.conv("flow.flows.0.pre").kernel.shape[1]).split(2)
    # The model reverses the channels before each coupling. Here the halves swap, and the weights reverse.
    order = slice(None)
    for index in reversed(weights.numbered("flow.flows.{}.pre")):
        order = slice(None, None, -1) if order.step is None else slice(None)
        steady, moved = moved, _coupling(graph, moved, steady, weights, f"flow.flows.{index}", order)
    weights.check_all_read("flow.")
    return [steady, moved]


def _coupling(
    graph: Graph, x: Signal, moved: Signal, weights: VoiceWeights, name: str, order: slice
) -> Signal:
    """`moved`, less what a WaveNet makes of `x`."""
    first, last = weights.conv(f"{name}.pre"), weights.conv(f"{name}.post")
    x = graph.convolve(x, replace(first, kernel=first.kernel[:, order]))
    width, depth = x.channels, weights.depth(f"{name}.enc.in_layers.{{}}")
    speakers = weights.speaker_bias(f"{name}.enc.cond_layer")
    speakers = np.broadcast_to(speakers, (len(speakers), depth * 2 * width)).reshape(-1, depth, 2 * width)
    projection = -last.kernel[0][:, order]
    for index in range(depth):
        layer = weights.conv(f"{name}.enc.in_layers.{index}").plus(speakers[:, index])
        y = graph.gate(graph.convolve(x, layer, tile=TILE))
        # The skip connections are only ever summed and projected, so each is projected as it is made.
        mix = weights.conv(f"{name}.enc.res_skip_layers.{index}")
        skip = ConvLayer(mix.kernel[:, :, -width:] @ projection, mix.bias[:, -width:] @ projection)
        moved = graph.convolve(y, skip if index else skip.plus(-last.bias[:, order]), moved)
        if index < depth - 1:
            x = graph.convolve(y, ConvLayer(mix.kernel[:, :, :width], mix.bias[:, :width]), x)
    return moved
