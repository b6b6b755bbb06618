"""Adaptive instance normalisation: each channel is normalised over the whole signal, and then styled.

It takes three kernels. `frame_sums` adds up each frame's rows, `styled_scales` turns those sums into a gain
and a shift for each channel, and `normalise` applies them. The order of the additions is fixed, so the result
does not depend on the number of threads.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from legato.cpu.kernels.code import Code, Int, Pointer, Variable, Vector
from legato.cpu.kernels.convolution import leaky
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.rowwise import polynomial
from legato.cpu.kernels.runner import Task

_EPSILON = 1e-5
_ROUNDER = 1.5 * 2**23  # adding it rounds a float32 to a whole number


class Settings(NamedTuple):
    weights: Pointer  # each kernel says what they are
    width: Int
    rate: Int
    extra: Int
    """These three describe the signal that is normalised."""
    style_channels: Int


def _arguments(code: Code) -> tuple[Settings, Task]:
    return code.argument(Pointer).read(Settings), code.argument(Pointer).read(Task)


def frame_sums(code: Code, target: Processor) -> None:
    """For each frame, `[2, width]`: the sum and the sum of squares of its rows, less the signal's first row.

    Without that, a channel that hardly moves from a large mean would lose its variance to rounding.
    """
    settings, task = _arguments(code)
    lanes = range(0, target.panel, target.lanes)
    with code.loop(task.steps) as step, code.loop(settings.width, step=target.panel) as column:
        frame = task.position + step
        rows = settings.rate + code.select(frame.equals(task.total - 1), settings.extra, code.integer(0))
        origins = [task.row(task.x, 0)[column + lane] for lane in lanes]
        totals, squares = ([Variable(code.constant(0)) for _ in lanes] for _ in range(2))
        first = task.row(task.x, frame * settings.rate) + column
        with code.loop(rows * task.x.stride, step=task.x.stride) as row:
            for lane, origin, total, square in zip(lanes, origins, totals, squares, strict=True):
                value = (first + row)[lane] - origin
                total.value += value
                square.value = value.times_plus(value, square.value)
        for lane, total, square in zip(lanes, totals, squares, strict=True):
            task.output(step)[column + lane] = total.value
            task.output(step)[settings.width + column + lane] = square.value


def pack_style_weights(target: Processor, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """From `[style channels + 1, 2, width]`: what the style adds to the gain and the shift, then the bias."""
    return weights.reshape(len(weights), 2, -1, target.lanes).transpose(2, 0, 1, 3)


def styled_scales(code: Code, target: Processor) -> None:
    """One row, `[2, width]`: the gain and the shift. `x` is the sums, `y` the signal and `z` the style."""
    settings, task = _arguments(code)
    lanes, count = target.lanes, (task.total * settings.rate + settings.extra).as_float().spread()
    first, last = task.share(settings.width // lanes)
    with code.loop(last, start=first) as vector:
        column, total, squares = vector * lanes, Variable(code.constant(0)), Variable(code.constant(0))
        with code.loop(task.total) as frame:
            total.value += task.x(frame)[column]
            squares.value += task.x(frame)[settings.width + column]
        mean = total.value / count
        deviation = ((squares.value / count - mean * mean).at_least(0) + _EPSILON).sqrt()

        weights = settings.weights + vector * (settings.style_channels + 1) * (2 * lanes)
        bias = weights + settings.style_channels * (2 * lanes)
        gain, shift = Variable(bias[0]), Variable(bias[lanes])
        with code.loop(settings.style_channels) as channel:
            style, pair = task.z(0).one(channel).spread(), weights + channel * (2 * lanes)
            gain.value = style.times_plus(pair[0], gain.value)
            shift.value = style.times_plus(pair[lanes], shift.value)
        task.output(0)[column] = scale = gain.value / deviation
        task.output(0)[settings.width + column] = shift.value - (mean + task.y(0)[column]) * scale


def pack_snake_weights(alpha: NDArray[np.float32]) -> NDArray[np.float32]:
    """`[2, channels]`, from the activation's frequency in each channel."""
    return np.stack([alpha / np.float32(math.pi), 1 / alpha])


def normalise(code: Code, target: Processor, leak: float | None) -> None:
    """Applies the gain and the shift in `y`, and then a leaky ReLU or, with no `leak`, a Snake."""
    settings, task = _arguments(code)
    scales, width = task.row(task.y, 0), settings.width
    with code.loop(task.steps) as step, code.loop(width, step=target.lanes) as column:
        x = task.x(step)[column].times_plus(scales[column], scales[width + column])
        if leak is None:
            task.output(step)[column] = snake(x, settings.weights[column], settings.weights[width + column])
        else:
            task.output(step)[column] = leaky(x, leak)


def snake(x: Vector, frequency: Vector, height: Vector) -> Vector:
    """`x + height * sin(pi * frequency * x) ** 2`, to about 2e-6 of the height."""
    turn = x.times_plus(frequency, (x.times_plus(frequency, _ROUNDER) - _ROUNDER) * -1)  # from -1/2 to 1/2
    square = turn * turn
    return (square * height).times_plus(polynomial(square, _SINE_SQUARED), x)


def _fit_sine_squared() -> list[float]:
    """`sin(pi * t) ** 2 / t ** 2` as a polynomial in `t ** 2`, fitted at Chebyshev's points."""
    t = np.cos(np.pi * (np.arange(32) + 0.5) / 64) / 2
    return np.polyfit(t**2, (np.sin(np.pi * t) / t) ** 2, 4, w=t**2).tolist()


_SINE_SQUARED = _fit_sine_squared()
