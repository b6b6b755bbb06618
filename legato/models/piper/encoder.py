"""VITS's text encoder: a transformer over phonemes, with relative positions and convolutional MLPs."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from legato.cpu.graph import Graph, Signal
from legato.cpu.kernels.processor import Processor
from legato.cpu.layers import ConvLayer, Floats
from legato.cpu.program import Program
from legato.models.piper.weights import VoiceWeights

_PREFIX = "enc_p.encoder"
_TILE = 2
"""A tile of 4 is hardly faster, takes 14 MB more, and has more error: durations should seldom tip over."""


class PhonemeEncoder:
    """Encodes phoneme ids, and gives the mean and the deviation of each one's latents."""

    def __init__(self, weights: VoiceWeights, target: Processor) -> None:
        table = weights.phoneme_table()
        width = table.shape[1]
        self._table = table * np.float32(width**0.5)
        depth = weights.depth(_PREFIX + ".attn_layers.{}.conv_q")
        self.layers = [Program(target, partial(_layer, weights, index, width)) for index in range(depth)]
        """Each `[phonemes, width]` to the same. They are apart so that a long text can take several steps."""
        statistics = weights.conv("enc_p.proj")
        self.statistics = Program(target, lambda graph: [graph.convolve(graph.input(width), statistics)])
        """The last layer's rows to the prior's means and log deviations, side by side."""
        weights.check_all_read("enc_p.")

    def embed(self, ids: NDArray[np.int64]) -> Floats:
        return self._table[ids]


def _layer(weights: VoiceWeights, index: int, width: int, graph: Graph) -> list[Signal]:
    attention, mlp = f"{_PREFIX}.attn_layers.{index}", f"{_PREFIX}.ffn_layers.{index}"
    offset_keys, offset_values = (weights.tensor(f"{attention}.emb_rel_{kind}")[0] for kind in "kv")
    x = graph.input(width)
    y = graph.convolve(x, _projection(weights, attention, head_size=offset_keys.shape[1]))
    y = graph.convolve(graph.attend(y, offset_keys, offset_values), weights.conv(f"{attention}.conv_o"), x)
    x = graph.layer_norm(y, weights.norm(f"{_PREFIX}.norm_layers_1.{index}"))
    y = graph.convolve(x, weights.conv(f"{mlp}.conv_1"), tile=_TILE)
    y = graph.convolve(y, weights.conv(f"{mlp}.conv_2"), x, tile=_TILE, leak=0)
    return [graph.layer_norm(y, weights.norm(f"{_PREFIX}.norm_layers_2.{index}"))]


def _projection(weights: VoiceWeights, name: str, head_size: int) -> ConvLayer:
    """Hidden states to scaled queries, keys and values."""
    query, key, value = (weights.conv(f"{name}.conv_{kind}") for kind in "qkv")
    scale = np.float32(head_size**-0.5)
    return ConvLayer(
        np.concatenate([query.kernel * scale, key.kernel, value.kernel], axis=2),
        np.concatenate([query.bias * scale, key.bias, value.bias], axis=1),
    )
