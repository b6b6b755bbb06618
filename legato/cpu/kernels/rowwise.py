"""Kernels that go through a signal a row at a time. Padding channels that come in as zeros leave as zeros."""

import math
from typing import NamedTuple

from legato.cpu.kernels.code import ROUNDER, Code, Int, Pointer, Variable, Vector
from legato.cpu.kernels.convolution import leaky
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.runner import arguments

ABREAST = 8
"""Steps of `to_one_channel` that share their loads and activations."""


class Settings(NamedTuple):
    weights: Pointer  # [rows, width]; each kernel says which rows
    channels: Int
    width: Int
    """The channels, padded."""
    dilation: Int


def layer_norm(code: Code, target: Processor, activated: bool, residuals: int, epsilon: float) -> None:
    """Then a GELU if `activated`, and then the residual. The weights are the gain and the shift."""
    settings, task = arguments(code, Settings)
    channels, padding = settings.channels.as_float(), (settings.width - settings.channels).as_float()
    with code.loop(task.steps) as step:
        x, total, squares = task.x(step), Variable(code.constant(0)), Variable(code.constant(0))
        with code.loop(settings.width, step=target.lanes) as column:
            total.value += x[column]
        mean = total.value.total() / channels
        centre = mean.spread()
        with code.loop(settings.width, step=target.lanes) as column:
            deviation = x[column] - centre
            squares.value = deviation.times_plus(deviation, squares.value)
        variance = (squares.value.total() - padding * mean * mean) / channels
        scale = (1 / (variance + epsilon).sqrt()).spread()
        with code.loop(settings.width, step=target.lanes) as column:
            gain, shift = settings.weights[column], settings.weights[settings.width + column]
            y = ((x[column] - centre) * scale).times_plus(gain, shift)
            y = _gelu(y) if activated else y
            task.output(step)[column] = y + task.y(step)[column] if residuals else y


def depthwise(code: Code, target: Processor, taps: int) -> None:
    """The weights are the taps, and then the bias."""
    settings, task = arguments(code, Settings)
    with code.loop(task.steps) as step, code.loop(settings.width, step=target.lanes) as column:
        total = settings.weights[settings.width * taps + column]
        for tap in range(taps):
            row = task.x(step + settings.dilation * tap)
            total = row[column].times_plus(settings.weights[settings.width * tap + column], total)
        task.output(step)[column] = total


def to_one_channel(code: Code, target: Processor, taps: int, leak: float) -> None:
    """A convolution with no bias, after a leaky ReLU. The weights are the taps."""
    settings, task = arguments(code, Settings)
    with code.loop(task.steps, step=ABREAST) as step:
        totals = [Variable(code.constant(0)) for _ in range(ABREAST)]
        with code.loop(settings.width, step=target.lanes) as column:
            weights = [settings.weights[settings.width * tap + column] for tap in range(taps)]
            for row in range(ABREAST + taps - 1):
                value = leaky(task.x(step + row)[column], leak)
                for tap, weight in enumerate(weights):
                    if 0 <= row - tap < ABREAST:
                        totals[row - tap].value = value.times_plus(weight, totals[row - tap].value)
        for index, total in enumerate(totals):
            task.output(step)[index] = total.value.total()


def gate(code: Code, target: Processor) -> None:
    """`tanh(x) * sigmoid(y)`, with one division."""
    settings, task = arguments(code, Settings)
    with code.loop(task.steps) as step, code.loop(settings.width, step=target.lanes) as column:
        signal, opening = exp(task.x(step)[column] * 2), exp(task.y(step)[column] * -1)
        task.output(step)[column] = (signal - 1) / ((signal + 1) * (opening + 1))


def tanh_gelu(code: Code, target: Processor) -> None:
    """GELU in its form with a tanh. Half of `1 + tanh(y)` is the sigmoid of `2 * y`."""
    settings, task = arguments(code, Settings)
    with code.loop(task.steps) as step, code.loop(settings.width, step=target.lanes) as column:
        x = task.x(step)[column]
        y = (x * x).times_plus(0.044715, 1) * x
        task.output(step)[column] = x / (exp(y * (-2 * math.sqrt(2 / math.pi))) + 1)


def modulate(code: Code, target: Processor) -> None:
    """`x * y + z`."""
    settings, task = arguments(code, Settings)
    with code.loop(task.steps) as step, code.loop(settings.width, step=target.lanes) as column:
        task.output(step)[column] = task.x(step)[column].times_plus(
            task.y(step)[column], task.z(step)[column]
        )


def join(code: Code, _: Processor) -> None:
    """`channels` of `x`, and then the rest of the width from `y`."""
    settings, task = arguments(code, Settings)
    with code.loop(task.steps) as step:
        task.output(step).fill_from(task.x(step), settings.channels)
        (task.output(step) + settings.channels).fill_from(task.y(step), settings.width - settings.channels)


def double(code: Code, target: Processor) -> None:
    """A depthwise transposed convolution of three taps and stride 2. The weights are taps and bias."""
    settings, task = arguments(code, Settings)
    with code.loop(task.steps) as step, code.loop(settings.width, step=target.lanes) as column:
        early, middle, late, bias = (settings.weights[settings.width * row + column] for row in range(4))
        x, following = task.x(step)[column], task.x(step + 1)[column]
        task.output(step)[column] = x.times_plus(middle, bias)
        task.output(step)[settings.width + column] = following.times_plus(early, x.times_plus(late, bias))


def exp(x: Vector) -> Vector:
    """To about 2e-7. It saturates at `e ** ±40`, so that products of two stay finite and normal."""
    x = x.at_least(-40).at_most(40)
    shift = ROUNDER + 127  # which leaves a float's exponent in the low bits
    shifted = x.times_plus(1 / math.log(2), shift)
    twos, coarse = shifted - shift, 355 / 512  # ln 2 in two parts, of which the first multiplies exactly
    rest = twos.times_plus(coarse - math.log(2), twos.times_plus(-coarse, x))
    return polynomial(rest, [1 / math.factorial(power) for power in range(7, -1, -1)]) * shifted.as_exponent()


def _gelu(x: Vector) -> Vector:
    """With the error function of Abramowitz and Stegun, 7.1.26, which is good to 1.5e-7."""
    t = 1 / abs(x).times_plus(0.3275911 * 0.5**0.5, 1)
    series = polynomial(t, [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0])
    return (series * exp(x * x * -0.5)).times_plus(abs(x) * -0.5, x.at_least(0))


def polynomial(x: Vector, factors: list[float]) -> Vector:
    """The highest power comes first."""
    total = x.code.constant(factors[0])
    for factor in factors[1:]:
        total = total.times_plus(x, factor)
    return total
