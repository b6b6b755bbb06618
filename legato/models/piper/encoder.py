"""VITS's text encoder: a transformer over phonemes, with relative positions and convolutional MLPs.

Between layers a row holds its hidden state, query, key and value side by side. Each layer makes the next
one's, so that all of its work can be shared out by rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from legato.models.piper.convolution import Winograd, convolve
from legato.models.piper.cores import Cores
from legato.models.piper.graph import Graph, Signal
from legato.models.piper.program import Program
from legato.models.piper.weights import Conv, Floats, Weights

_PREFIX = "enc_p.encoder"
_METHOD = Winograd(4)  # small, for the least error: durations are rounded up, and should seldom tip over


class TextEncoder:
    def __init__(self, weights: Weights, cores: Cores) -> None:
        self._cores = cores
        table = weights.phoneme_table()
        width = table.shape[1]
        table = table * np.float32(width**0.5)
        first = _projection(weights, 0)
        self._table = np.hstack([table, table @ first.kernel[0] + first.bias])
        band, size = _offsets(weights, 0, "k").shape
        self._band = np.tile(np.arange(band) - band // 2, (width // size, 1, 1))  # [heads, 1, band]
        self.depth = weights.depth(_PREFIX + ".attn_layers.{}.conv_q")
        self._layers = [Program(partial(_layer, weights, n, width, self.depth)) for n in range(self.depth)]
        statistics = weights.conv("enc_p.proj")
        self.statistics = Program(lambda graph: graph.linear(graph.signal("text", width), statistics))
        """The last layer's rows to the prior's means and log deviations, side by side."""
        weights.check_all_read("enc_p.")

    def embed(self, ids: NDArray[np.int64]) -> Floats:
        return self._table[ids]

    def layer(self, index: int, text: Floats) -> Floats:
        """`[phonemes, 4 * width]` to the same, or from the last layer to `[phonemes, width]`."""
        program, half = self._layers[index], text.shape[1] // 2
        memory = np.ascontiguousarray(text[:, half:])

        def run(rows: slice) -> Floats:
            neighbours = np.arange(rows.start, rows.stop)[:, None] + self._band
            on_band = neighbours.clip(0, len(text) - 1)
            exists = (on_band == neighbours).astype(np.float32)
            return program(
                np.ascontiguousarray(text[rows, :half]), memory=memory, band=on_band, exists=exists
            )

        return self._cores.by_rows(run, len(text), reach=program.output.lag)


def _layer(weights: Weights, index: int, width: int, depth: int, graph: Graph) -> Signal:
    hidden, queries = graph.split(graph.signal("text", 2 * width).name, [width, width], axis=1)
    x = _attention(graph, Signal(queries, width), weights, index)
    x = graph.layer_norm(graph.map("Add", x, hidden), weights, f"{_PREFIX}.norm_layers_1.{index}")
    y, _ = convolve(graph, x, weights.conv(f"{_PREFIX}.ffn_layers.{index}.conv_1"), _METHOD)
    y, _ = convolve(
        graph, graph.map("Relu", y), weights.conv(f"{_PREFIX}.ffn_layers.{index}.conv_2"), _METHOD
    )
    y = graph.layer_norm(graph.map("Add", y, x.name), weights, f"{_PREFIX}.norm_layers_2.{index}")
    if index == depth - 1:
        return y
    projected = graph.linear(y, _projection(weights, index + 1))
    return replace(graph.map("Concat", y, projected.name, axis=1), channels=4 * width)


def _attention(graph: Graph, x: Signal, weights: Weights, index: int) -> Signal:
    """Keys and values near the query have a term for their offset, which lies on a band of the scores."""
    offset_keys, offset_values = _offsets(weights, index, "k"), _offsets(weights, index, "v")
    size = offset_keys.shape[1]
    band, exists = graph.input("band", np.int64), graph.input("exists")  # [heads, rows, band]
    keys, values = graph.split(graph.input("memory"), [x.channels] * 2, axis=1)  # [phonemes, width]
    queries, keys, values = (
        graph.op("Transpose", graph.reshape(tensor, -1, x.channels // size, size), perm=order)
        for tensor, order in ((x.name, (1, 0, 2)), (keys, (1, 2, 0)), (values, (1, 0, 2)))
    )
    scores = graph.op("MatMul", queries, keys)  # [heads, rows, phonemes]
    near = graph.op("Mul", graph.op("MatMul", queries, graph.constant(offset_keys.T)), exists)
    shares = graph.op("Softmax", graph.op("ScatterElements", scores, band, near, axis=2, reduction="add"))
    near = graph.op("Mul", graph.op("GatherElements", shares, band, axis=2), exists)
    from_offsets = graph.op("MatMul", near, graph.constant(offset_values))
    mixed = graph.sum(graph.op("MatMul", shares, values), from_offsets)  # [heads, rows, size]
    merged = graph.reshape(graph.op("Transpose", mixed, perm=(1, 0, 2)), -1, x.channels)
    return graph.linear(replace(x, name=merged), weights.conv(f"{_PREFIX}.attn_layers.{index}.conv_o"))


def _offsets(weights: Weights, index: int, kind: str) -> Floats:
    """`[band, head size]`, shared by the heads."""
    return weights.tensor(f"{_PREFIX}.attn_layers.{index}.emb_rel_{kind}")[0]


def _projection(weights: Weights, index: int) -> Conv:
    """Hidden states to scaled queries, keys and values."""
    query, key, value = (weights.conv(f"{_PREFIX}.attn_layers.{index}.conv_{kind}") for kind in "qkv")
    scale = np.float32(_offsets(weights, index, "k").shape[1] ** -0.5)
    return Conv(
        np.concatenate([query.kernel * scale, key.kernel, value.kernel], axis=2),
        np.concatenate([query.bias * scale, key.bias, value.bias], axis=1),
    )
