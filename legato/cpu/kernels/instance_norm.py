"""Adaptive instance normalisation: each channel is normalised over the whole signal, and then styled.

It takes three kernels. `block_sums` adds up each block of rows, `styled_scales` turns those sums into a gain
and a shift for each channel, and `normalise` applies them. An integer convolution does the work of the first
and the last itself. The blocks are fixed, so the result does not depend on the number of threads.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from legato.cpu.kernels.code import ROUNDER, Code, Int, Pointer, Variable, Vector
from legato.cpu.kernels.convolution import leaky
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.rowwise import polynomial
from legato.cpu.kernels.runner import Rows, arguments

_EPSILON = 1e-5


class Settings(NamedTuple):
    weights: Pointer  # each kernel says what they are
    width: Int
    rate: Int
    extra_rows: Int
    """These three describe the signal that is normalised."""
    block: Int
    extra_steps: Int
    """These two describe the operation that sums it."""
    style_channels: Int


def block_sums(code: Code, target: Processor) -> None:
    """A row of `sums` for each task, `[2, width]`: the sums of its rows, and of their squares."""
    settings, task = arguments(code, Settings)
    with code.loop(settings.width, step=target.panel) as column:
        sums = [Variable(code.constant(0)) for _ in range(2 * target.vectors)]
        add_rows(code, Rows(task.x.first + column, task.x.stride), task.steps, sums)
        place = task.row(task.sums, task.position // settings.block) + column
        store_sums(place, settings.width, sums)


def add_rows(code: Code, rows: Rows, count: Int, sums: Sequence[Variable[Vector]]) -> None:
    """`sums` has a sum, and then a sum of squares, for each vector of a panel."""
    with code.loop(count) as row:
        for vector, (total, squares) in enumerate(zip(sums[::2], sums[1::2], strict=True)):
            value = rows(row)[vector * code.lanes]
            total.value += value
            squares.value = value.times_plus(value, squares.value)


def store_sums(place: Pointer, width: Int, sums: Sequence[Variable[Vector]]) -> None:
    for at, total in enumerate(sums):
        place[width * (at % 2) + at // 2 * place.code.lanes] = total.value


def pack_style_weights(target: Processor, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """From `[style channels + 1, 2, width]`: what the style adds to the gain and the shift, then the bias."""
    return weights.reshape(len(weights), 2, -1, target.lanes).transpose(2, 0, 1, 3)


def styled_scales(code: Code, target: Processor) -> None:
    """One row, `[2, width]`: the gain and the shift. `x` is the sums, and `y` the style."""
    settings, task = arguments(code, Settings)
    lanes, count = target.lanes, (task.total * settings.rate + settings.extra_rows).as_float().spread()
    blocks = (task.total * settings.rate + settings.extra_steps).divided_up(settings.block)
    first, last = task.share(settings.width // lanes)
    with code.loop(last, start=first) as vector:
        column, total, squares = vector * lanes, Variable(code.constant(0)), Variable(code.constant(0))
        with code.loop(blocks) as block:
            total.value += task.x(block)[column]
            squares.value += task.x(block)[settings.width + column]
        mean = total.value / count
        deviation = ((squares.value / count - mean * mean).at_least(0) + _EPSILON).sqrt()

        weights = settings.weights + vector * (settings.style_channels + 1) * (2 * lanes)
        bias = weights + settings.style_channels * (2 * lanes)
        gain, shift = Variable(bias[0]), Variable(bias[lanes])
        with code.loop(settings.style_channels) as channel:
            style, pair = task.y(0).one(channel).spread(), weights + channel * (2 * lanes)
            gain.value = style.times_plus(pair[0], gain.value)
            shift.value = style.times_plus(pair[lanes], shift.value)
        task.output(0)[column] = scale = gain.value / deviation
        task.output(0)[settings.width + column] = shift.value - mean * scale


def pack_snake_weights(alpha: NDArray[np.float32]) -> NDArray[np.float32]:
    """`[2, channels]`, from the activation's frequency in each channel."""
    return np.stack([alpha / np.float32(math.pi), 1 / alpha])


def normalise(code: Code, target: Processor, leak: float | None) -> None:
    """Applies the gain and the shift in `scales`, and then the activation."""
    settings, task = arguments(code, Settings)
    scales, width = task.row(task.scales, 0), settings.width
    with code.loop(task.steps) as step, code.loop(width, step=target.lanes) as column:
        x = task.x(step)[column].times_plus(scales[column], scales[width + column])
        task.output(step)[column] = activate(leak, settings.weights + column, width)(x)


def activate(leak: float | None, snake: Pointer, width: Int) -> Callable[[Vector], Vector]:
    """A leaky ReLU or, with no `leak`, the Snake whose weights for a vector of channels are at `snake`."""
    if leak is not None:
        return lambda x: leaky(x, leak)
    frequency, height = snake[0], snake[width]

    def apply(x: Vector) -> Vector:
        """`x + height * sin(pi * frequency * x) ** 2`, to about 2e-6 of the height."""
        turn = x.times_plus(frequency, x.code.constant(ROUNDER) - x.times_plus(frequency, ROUNDER))  # ±1/2
        square = turn * turn
        return (square * height).times_plus(polynomial(square, _SINE_SQUARED), x)

    return apply


def _fit_sine_squared() -> list[float]:
    """`sin(pi * t) ** 2 / t ** 2` as a polynomial in `t ** 2`, fitted at Chebyshev's points."""
    t = np.cos(np.pi * (np.arange(32) + 0.5) / 64) / 2
    return np.polyfit(t**2, (np.sin(np.pi * t) / t) ** 2, 4, w=t**2).tolist()


_SINE_SQUARED = _fit_sine_squared()
