"""HiFi-GAN's generator: latent frames to samples."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from legato.models.piper.convolution import Direct, Method, Winograd, convolve, in_step, reach, upsample
from legato.models.piper.cores import Cores
from legato.models.piper.graph import Graph, Signal
from legato.models.piper.program import Program, Stream
from legato.models.piper.weights import Conv, Floats, Weights
from legato.models.piper.winograd import MAX_PRODUCTS

BLOCK_FRAMES = 9
"""Tiles are chosen to fit this many frames, which at 22,050 Hz are the first 100 ms."""

_LEAK, _LAST_LEAK = 0.1, 0.01
_MAX_TILE = 9  # beyond this the transforms cost as much as they save
_SAMPLES_ABREAST = 16  # the last layer has one channel, which would leave the processor's vectors empty

Branch = list[list[Conv]]
"""Residual units, each a chain of convolutions."""


class Vocoder:
    """A chain of layers, each the sum of a few programs that can run on different cores."""

    def __init__(self, weights: Weights, gain: float = 1.0) -> None:
        """`gain` comes before the model's closing tanh, which bends the peaks so that none clips."""
        self.layers: list[list[Program]] = []
        self.rate, self.lag = 1, 0
        """Samples for each frame, and samples that wait for later frames: a whole number of frames' worth."""
        first = weights.conv("dec.conv_pre").plus(weights.speaker_bias("dec.cond"))
        self.width = first.kernel.shape[1]
        self._add(self.width, lambda graph, x: convolve(graph, x, first, Direct())[0])

        branches, levels = _branches(weights), weights.depth("dec.ups.{}")
        abreast = len(branches) // levels
        share = 1.0  # A level's mean is left as a sum. Leaky ReLU commutes with the division, so it moves on.
        for level in range(levels):
            layer = _scaled(weights.conv(f"dec.ups.{level}"), share)
            _, inputs, outputs = layer.kernel.shape
            self._add(inputs, partial(upsample, layer=layer, method=self._upsampling(layer), leak=_LEAK))
            # The widest is also the slowest, so it starts first.
            widest_first = sorted(branches[level * abreast :][:abreast], key=_reach, reverse=True)
            lag = _reach(widest_first[0])
            self._add(outputs, *(partial(self._branch, branch, lag) for branch in widest_first))
            share = 1 / abreast

        last = _scaled(weights.conv("dec.conv_post"), share * gain)
        self._add(last.kernel.shape[1], partial(self._samples, last))
        weights.check_all_read("dec.")

    def _add(self, channels: int, *parts: Callable[[Graph, Signal], Signal]) -> None:
        def program(part: Callable[[Graph, Signal], Signal]) -> Program:
            return Program(lambda graph: part(graph, graph.signal("rows", channels)))

        self.layers.append([program(part) for part in parts])
        output = self.layers[-1][0].output
        self.rate, self.lag = self.rate * output.rate, self.lag * output.rate + output.lag

    def _branch(self, branch: Branch, lag: int, graph: Graph, x: Signal) -> Signal:
        hold = lag - _reach(branch)  # to keep time with the other branches
        for unit in branch:
            y = x
            for layer in unit:
                method = self._best_tile(len(layer.kernel), layer.dilation)
                y, window = convolve(graph, y, layer, method, leak=_LEAK, hold=hold)
                hold = 0
            residual = window.centre() if len(unit) == 1 else in_step(graph, x, y)
            x = graph.map("Add", y, residual.name)
        return x

    def _samples(self, layer: Conv, graph: Graph, x: Signal) -> Signal:
        hold = -(self.lag + reach(layer)) % self.rate
        y, _ = convolve(graph, x, layer, Direct(_SAMPLES_ABREAST), leak=_LAST_LEAK, hold=hold)
        return graph.map("Tanh", y)

    def _upsampling(self, layer: Conv) -> Method:
        """With two taps Winograd saves little: it pays only with many rows and many channels."""
        if self.rate == 1 or layer.kernel.shape[1] < 128:
            return Direct()
        return self._best_tile(len(layer.kernel) // layer.stride, dilation=1)

    def _best_tile(self, taps: int, dilation: int) -> Winograd:
        """The largest tile that fits a block a whole number of times, or failing that the largest."""
        rows = BLOCK_FRAMES * self.rate
        tiles = range(1 + taps % 2, min(_MAX_TILE, MAX_PRODUCTS - taps + 1) + 1, 2)
        return Winograd(max(tiles, key=lambda tile: (rows % (tile * dilation) == 0, tile)))


class VocoderStream:
    """One segment's passage through the vocoder."""

    def __init__(self, vocoder: Vocoder, speaker: int, cores: Cores) -> None:
        self._layers = [[Stream(program, speaker) for program in layer] for layer in vocoder.layers]
        self._cores = cores

    @property
    def started(self) -> bool:
        return self._layers[0][0].started

    def push(self, rows: Floats, *, last: bool) -> Floats:
        """`[frames, width]` to `[samples]`. The first push must outlast the lag, or be the last."""
        for layer in self._layers:
            rows, *others = self._cores.map(partial(Stream.push, rows=rows, last=last), layer)
            for other in others:
                rows += other
        return rows.ravel()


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


def _reach(branch: Branch) -> int:
    return sum(reach(layer) for unit in branch for layer in unit)


def _scaled(layer: Conv, gain: float) -> Conv:
    return replace(layer, kernel=layer.kernel * gain)
