"""VITS's normalising flow, in reverse: samples of the prior to the vocoder's latents."""

from dataclasses import replace

import numpy as np

from legato.models.piper.convolution import Winograd, convolve, in_step
from legato.models.piper.graph import Graph, Signal
from legato.models.piper.weights import Conv, Weights

TILE = 6
"""Frames that its convolutions make together."""


def build_flow(graph: Graph, weights: Weights) -> Signal:
    """`prior` `[frames, width]` to the same shape."""
    half = weights.conv("flow.flows.0.pre").kernel.shape[1]
    prior = graph.signal("prior", 2 * half)
    steady, moved = (Signal(name, half) for name in graph.split(prior.name, [half, half], axis=1))
    # The model reverses the channels before each coupling. Here the halves swap, and the weights reverse.
    order = slice(None)
    for index in reversed(weights.numbered("flow.flows.{}.pre")):
        steady, moved = moved, steady
        order = slice(None, None, -1) if order.step is None else slice(None)
        shift = _wavenet(graph, steady, weights, f"flow.flows.{index}", order)
        steady = in_step(graph, steady, shift)
        moved = graph.map("Sub", in_step(graph, moved, shift), shift.name)
    weights.check_all_read("flow.")
    return replace(graph.map("Concat", steady, moved.name, axis=1), channels=2 * half)


def _wavenet(graph: Graph, x: Signal, weights: Weights, name: str, order: slice) -> Signal:
    first, last = weights.conv(f"{name}.pre"), weights.conv(f"{name}.post")
    x = graph.linear(x, replace(first, kernel=first.kernel[:, order]))
    width, depth = x.channels, weights.depth(f"{name}.enc.in_layers.{{}}")
    speakers = weights.speaker_bias(f"{name}.enc.cond_layer")
    speakers = np.broadcast_to(speakers, (len(speakers), depth * 2 * width)).reshape(-1, depth, 2 * width)
    projection, offset = last.kernel[0][:, order], last.bias[:, order]
    total = None
    for index in range(depth):
        layer = weights.conv(f"{name}.enc.in_layers.{index}").plus(speakers[:, index])
        y, window = convolve(graph, x, layer, Winograd(TILE))
        signal, gate = graph.split(y.name, [width, width], axis=1)
        gated = graph.op("Mul", graph.op("Tanh", signal), graph.op("Sigmoid", gate))
        y = replace(y, name=gated, channels=width)

        # The skip connections are only ever summed and projected, so each is projected as it is made.
        mix = weights.conv(f"{name}.enc.res_skip_layers.{index}")
        offset = offset + mix.bias[:, -width:] @ projection
        skip = graph.constant(mix.kernel[0, :, -width:] @ projection)
        if total is None:
            total = replace(y, name=graph.op("MatMul", y.name, skip), channels=projection.shape[1])
        else:
            total = in_step(graph, total, y)
            total = replace(total, name=graph.op("Gemm", y.name, skip, total.name))
        if index < depth - 1:
            residual = graph.linear(y, Conv(mix.kernel[:, :, :width], mix.bias[:, :width]))
            x = graph.map("Add", residual, window.centre().name)
    assert total is not None
    return graph.map("Add", total, graph.bias(offset))
