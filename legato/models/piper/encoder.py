"""VITS's text encoder: a transformer over phonemes, with relative positions and convolutional MLPs."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from legato.models.piper.convolution import convolve, fast
from legato.models.piper.cores import Cores
from legato.models.piper.graph import Graph, Signal, Span
from legato.models.piper.program import Program
from legato.models.piper.weights import Conv, Floats, Weights

_PREFIX = "enc_p.encoder"
_PRODUCTS = 6  # few, for the least rounding: durations are rounded up, and should seldom tip over


class TextEncoder:
    def __init__(self, weights: Weights, cores: Cores) -> None:
        table = weights.phoneme_table()
        self.symbols, width = table.shape
        self._table = table * np.float32(width**0.5)
        depth = weights.depth(_PREFIX + ".attn_layers.{}.conv_q")
        self._layers = [Program(partial(_layer, weights, index, width), cores) for index in range(depth)]
        statistics = weights.conv("enc_p.proj")
        self.statistics = Program(lambda graph: graph.linear(graph.signal("text", width), statistics), cores)
        """Encoded phonemes to the prior's means and log deviations, side by side."""
        weights.check_all_read("enc_p.")

    def encode(self, ids: NDArray[np.int64]) -> Generator[None, None, Floats]:
        """Returns `[phonemes, width]`, and yields between layers so that a long text can span steps."""
        hidden = self._table[ids]
        for layer in self._layers:
            hidden = layer(hidden)
            yield
        return hidden


def _layer(weights: Weights, index: int, width: int, graph: Graph) -> Signal:
    x = graph.signal("text", width)
    attended = _attention(graph, x, weights, f"{_PREFIX}.attn_layers.{index}")
    x = graph.layer_norm(graph.map("Add", x, attended.name), weights, f"{_PREFIX}.norm_layers_1.{index}")
    widen, narrow = (weights.conv(f"{_PREFIX}.ffn_layers.{index}.conv_{number}") for number in (1, 2))
    y, _ = convolve(graph, x, widen, fast(widen, _PRODUCTS))
    y, _ = convolve(graph, graph.map("Relu", y), narrow, fast(narrow, _PRODUCTS))
    return graph.layer_norm(graph.map("Add", x, y.name), weights, f"{_PREFIX}.norm_layers_2.{index}")


def _attention(graph: Graph, x: Signal, weights: Weights, name: str) -> Signal:
    """Keys and values near the query have a term for their offset, which lies on a band of the scores."""
    offset_keys, offset_values = (
        weights.tensor(f"{name}.emb_rel_{kind}")[0] for kind in "kv"
    )  # [band, size]
    band, size = offset_keys.shape
    heads = x.channels // size

    def project(layer: Conv, order: tuple[int, int, int]) -> str:
        return graph.op("Transpose", graph.reshape(graph.linear(x, layer).name, -1, heads, size), perm=order)

    def neighbours(span: Span) -> NDArray[np.int64]:  # [heads, rows, band]
        return np.tile(np.arange(span.rows)[:, None] + np.arange(band) - band // 2, (heads, 1, 1))

    on_band = graph.derive(lambda span: neighbours(span).clip(0, span.rows - 1))
    exists = graph.derive(lambda span: (neighbours(span) >= 0) & (neighbours(span) < span.rows), np.float32)

    query = weights.conv(f"{name}.conv_q")
    queries = project(Conv(query.kernel / size**0.5, query.bias / size**0.5), (1, 0, 2))
    keys = project(weights.conv(f"{name}.conv_k"), (1, 2, 0))
    values = project(weights.conv(f"{name}.conv_v"), (1, 0, 2))

    near = graph.op("Mul", graph.op("MatMul", queries, graph.constant(offset_keys.T)), exists)
    scores = graph.op("MatMul", queries, keys)  # [heads, rows, rows]
    shares = graph.op("Softmax", graph.op("ScatterElements", scores, on_band, near, axis=2, reduction="add"))
    near = graph.op("Mul", graph.op("GatherElements", shares, on_band, axis=2), exists)
    mixed = graph.sum(
        graph.op("MatMul", shares, values), graph.op("MatMul", near, graph.constant(offset_values))
    )
    merged = graph.reshape(graph.op("Transpose", mixed, perm=(1, 0, 2)), -1, x.channels)
    return graph.linear(replace(x, name=merged), weights.conv(f"{name}.conv_o"))
