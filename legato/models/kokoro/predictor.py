"""The talker's networks: from a passage's phonemes to its durations, pitch, energy and text features."""

from collections.abc import Generator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from legato.cpu.cores import Cores
from legato.cpu.graph import Signal
from legato.cpu.kernels.processor import Processor
from legato.cpu.layers import ConvLayer, Floats
from legato.cpu.whole import WholeGraph, WholeProgram
from legato.models.kokoro.blocks import styled_block
from legato.models.kokoro.frames import STYLE_CHANNELS, TEXT_CHANNELS
from legato.models.kokoro.segment import Prediction
from legato.models.kokoro.weights import Weights

_ALBERT = "bert.encoder.albert_layer_groups.0.albert_layers.0"
_ALBERT_LAYERS, _ALBERT_WIDTH, _HEAD_SIZE, _ALBERT_EPSILON = 12, 768, 64, 1e-12
_LEAK = 0.2
_SLICE_TOKENS = 900  # times ALBERT's layers, between two pauses: a sentence of a dozen words


class Predictor:
    """Runs the talker's networks on the CPU, one passage at a time."""

    def __init__(self, weights: Weights, target: Processor) -> None:
        self._words = weights["bert.embeddings.word_embeddings.weight"]
        self._places = weights["bert.embeddings.position_embeddings.weight"]
        self._places += weights["bert.embeddings.token_type_embeddings.weight"][0]
        self._phonemes = weights["text_encoder.embedding.weight"]
        self.symbols = min(len(self._words), len(self._phonemes))
        self._embedding, self._layer, self._rhythm, self._contours, self._text = (
            WholeProgram(target, partial(build, weights=weights))
            for build in (_embedding, _albert_layer, _rhythm, _contours, _text)
        )

    def predict(
        self, ids: NDArray[np.int64], style: Floats, speed: float, cores: Cores
    ) -> Generator[None, None, Prediction]:
        """`ids` has a pad at each end, and `style` is a voice's `[256]`. A long passage pauses on the way."""
        timbre, manner = np.split(style, 2)
        hidden = self._embedding([self._words[ids] + self._places[: len(ids)]], cores)
        for layer in range(1, _ALBERT_LAYERS + 1):
            hidden = self._layer([hidden], cores)
            if layer % max(1, _SLICE_TOKENS // len(ids)) == 0:
                yield
        prosody, odds = np.hsplit(self._rhythm([hidden, _rows(manner, len(ids))], cores), [TEXT_CHANNELS])
        lengths = (0.5 + 0.5 * np.tanh(odds / 2)).sum(1)
        durations = np.maximum(np.rint(lengths / speed), 1).astype(np.intp)
        text = self._text([self._phonemes[ids]], cores)
        if len(ids) * _ALBERT_LAYERS > _SLICE_TOKENS:
            yield
        frames = int(durations.sum())
        contours = self._contours([prosody.repeat(durations, 0), _rows(manner, frames)], cores)
        pitch, energy = contours.T.reshape(2, frames, 2)
        return Prediction(
            durations, np.hstack([text.repeat(durations, 0), pitch, energy, _rows(timbre, frames)])
        )


def _rows(vector: Floats, count: int) -> Floats:
    return np.broadcast_to(vector, (count, len(vector)))


def _embedding(graph: WholeGraph, weights: Weights) -> list[Signal]:
    """`[tokens, 128]` to `[tokens, 768]`."""
    norm = weights.norm("bert.embeddings.LayerNorm")
    x = graph.layer_norm(graph.input(norm.shape[1]), norm, epsilon=_ALBERT_EPSILON)
    return [graph.convolve(x, weights.conv("bert.encoder.embedding_hidden_mapping_in"))]


def _albert_layer(graph: WholeGraph, weights: Weights) -> list[Signal]:
    """`[tokens, 768]` to the same. All twelve layers have these weights."""
    gains = {"query": _HEAD_SIZE**-0.5, "key": 1, "value": 1}
    thirds = [weights.conv(f"{_ALBERT}.attention.{name}", gain=gain) for name, gain in gains.items()]
    fused = ConvLayer(np.dstack([t.kernel for t in thirds]), np.hstack([t.bias for t in thirds]))
    x, no_offsets = graph.input(_ALBERT_WIDTH), np.zeros((0, _HEAD_SIZE), np.float32)
    mixed = graph.attend(graph.convolve(x, fused), no_offsets, no_offsets)
    x = graph.convolve(mixed, weights.conv(f"{_ALBERT}.attention.dense"), x)
    x = graph.layer_norm(x, weights.norm(f"{_ALBERT}.attention.LayerNorm"), epsilon=_ALBERT_EPSILON)
    inner = graph.tanh_gelu(graph.convolve(x, weights.conv(f"{_ALBERT}.ffn")))
    x = graph.convolve(inner, weights.conv(f"{_ALBERT}.ffn_output"), x)
    return [graph.layer_norm(x, weights.norm(f"{_ALBERT}.full_layer_layer_norm"), epsilon=_ALBERT_EPSILON)]


def _rhythm(graph: WholeGraph, weights: Weights) -> list[Signal]:
    """ALBERT's `[tokens, 768]` and the style, to the prosody `[tokens, 512]` and `[tokens, 50]` log odds.

    The odds are of the token lasting for each further frame.
    """
    x, style = graph.input(_ALBERT_WIDTH), graph.input(STYLE_CHANNELS)
    x = graph.convolve(x, weights.conv("bert_encoder"))
    plain = np.stack([np.ones(x.channels, np.float32), np.zeros(x.channels, np.float32)])
    for layer in range(0, 6, 2):
        x = graph.lstm(graph.join(x, style), weights.lstm(f"predictor.text_encoder.lstms.{layer}"))
        styling = graph.convolve(style, weights.styling(f"predictor.text_encoder.lstms.{layer + 1}"))
        x = graph.modulate(graph.layer_norm(x, plain), styling)
    states = graph.lstm(graph.join(x, style), weights.lstm("predictor.lstm"))
    return [x, graph.convolve(states, weights.conv("predictor.duration_proj.linear_layer"))]


def _contours(graph: WholeGraph, weights: Weights) -> list[Signal]:
    """The prosody `[frames, 512]` and the style, to the pitch and the energy, each `[2 * frames, 1]`."""
    x, style = graph.input(TEXT_CHANNELS), graph.input(STYLE_CHANNELS)
    shared, contours = graph.lstm(graph.join(x, style), weights.lstm("predictor.shared")), []
    for name in ("predictor.F0", "predictor.N"):
        x = shared
        for block in range(3):
            x = styled_block(graph, weights, f"{name}.{block}", x, style)
        contours.append(graph.convolve(x, weights.conv(f"{name}_proj")))
    return contours


def _text(graph: WholeGraph, weights: Weights) -> list[Signal]:
    """Embedded phonemes `[tokens, 512]` to their encoding, of the same shape."""
    x, leak = graph.input(TEXT_CHANNELS), 1.0
    for layer in range(3):
        x = graph.convolve(x, weights.conv(f"text_encoder.cnn.{layer}.0"), leak=leak)
        x, leak = graph.layer_norm(x, weights.norm(f"text_encoder.cnn.{layer}.1")), _LEAK
    return [graph.lstm(x, weights.lstm("text_encoder.lstm"), leak=leak)]
