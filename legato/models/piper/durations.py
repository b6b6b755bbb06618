"""VITS's stochastic duration predictor: two channels of noise, bent by splines that depend on the text."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from legato.cpu.cores import Cores
from legato.cpu.graph import Graph, Signal
from legato.cpu.kernels.processor import Processor
from legato.cpu.layers import Floats
from legato.cpu.program import Program
from legato.models.piper.weights import VoiceWeights

Doubles = NDArray[np.float64]

_BOUND = 5.0  # a spline is the identity outside plus and minus this
_LONGEST = 1000  # frames: a rare draw of noise must not hold a phoneme for minutes
_FLOOR = 1e-3  # of a bin's share, and of a slope


class DurationPredictor:
    """Draws each phoneme's length in frames, from the encoded text and seeded noise."""

    def __init__(self, weights: VoiceWeights, target: Processor) -> None:
        self._context = Program(target, partial(_context, weights))
        numbers = reversed(weights.numbered("dp.flows.{}.pre"))
        self._splines = [Program(target, partial(_spline, weights, f"dp.flows.{n}")) for n in numbers]
        self._shift, self._scale = weights.duration_affine()
        weights.check_all_read("dp.")

    def predict(self, text: Floats, noise: Floats, speaker: int, cores: Cores) -> Doubles:
        """Each phoneme's frames, unrounded, from `text` `[phonemes, width]` and `noise` `[phonemes, 2]`."""
        context = self._context(text, speaker, cores)
        bent, given = noise.T
        for spline in self._splines:
            knots = spline(np.hstack([context, given[:, None]], dtype=np.float32), speaker, cores)
            bent, given = given, invert_spline(bent, knots, context.shape[1] ** -0.5)
        return np.minimum(np.exp((given - self._shift) * self._scale, dtype=np.float64), _LONGEST)


def invert_spline(y: NDArray[np.floating], knots: Floats, temper: float) -> Doubles:
    """Solves a monotonic rational-quadratic spline (Durkan et al., 2019) for each of `y`.

    A row of `knots` holds the logits of the bins' widths and heights, and then the inner slopes.
    """
    count, bins = len(y), (knots.shape[1] + 1) // 3
    shares = knots[:, : 2 * bins].reshape(count, 2, bins).astype(np.float64) * temper
    shares = np.exp(shares - shares.max(2, keepdims=True))
    sizes = 2 * _BOUND * (_FLOOR + (1 - _FLOOR * bins) * shares / shares.sum(2, keepdims=True))
    starts = sizes.cumsum(2) - sizes - _BOUND
    slopes = np.ones((count, bins + 1))
    slopes[:, 1:-1] = _FLOOR + np.logaddexp(0, knots[:, 2 * bins :])

    inside = y.clip(-_BOUND, _BOUND)
    rows, chosen = np.arange(count), (starts[:, 1, 1:] <= inside[:, None]).sum(1)
    (left, bottom), (width, height) = starts[rows, :, chosen].T, sizes[rows, :, chosen].T
    entry, chord, rise = slopes[rows, chosen], height / width, inside - bottom
    bend = rise * (entry + slopes[rows, chosen + 1] - 2 * chord)
    a, b, c = height * (chord - entry) + bend, height * entry - bend, -chord * rise
    along = 2 * c / (-b - np.sqrt(np.maximum(b * b - 4 * a * c, 0)))
    return np.where(inside == y, left + along * width, y)


def _context(weights: VoiceWeights, graph: Graph) -> list[Signal]:
    first = weights.conv("dp.pre").plus(weights.speaker_bias("dp.cond"))
    x = graph.convolve(graph.input(first.kernel.shape[1]), first)
    return [graph.convolve(_separable(graph, x, weights, "dp.convs"), weights.conv("dp.proj"))]


def _spline(weights: VoiceWeights, name: str, graph: Graph) -> list[Signal]:
    """From the context and, in one more channel, the half of the noise that is given."""
    first = weights.conv(f"{name}.pre")
    width = first.kernel.shape[2]
    both = graph.input(width + 1).storage
    x = graph.convolve(Signal(both, 1, column=width), first, Signal(both, width))
    return [graph.convolve(_separable(graph, x, weights, f"{name}.convs"), weights.conv(f"{name}.proj"))]


def _separable(graph: Graph, x: Signal, weights: VoiceWeights, name: str) -> Signal:
    for index in range(weights.depth(name + ".convs_sep.{}")):
        y = graph.depthwise(x, weights.conv(f"{name}.convs_sep.{index}"))
        y = graph.layer_norm(y, weights.norm(f"{name}.norms_1.{index}"), gelu=True)
        y = graph.convolve(y, weights.conv(f"{name}.convs_1x1.{index}"))
        x = graph.layer_norm(y, weights.norm(f"{name}.norms_2.{index}"), x, gelu=True)
    return x
