"""A convolution, fused with the activation before it and the sums after it.

A task takes a block of tiles from its input to its output while they stay in cache:

1. Each tile's rows pass through the leaky ReLU and Winograd's input transform, in registers.
2. For each panel of output channels, each point's tiles are multiplied by that point's weights.
3. The output transform, the bias and up to two residuals are applied, in registers.

With a tile of one row there is no transform: the taps lie side by side, as one point.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from legato.cpu.kernels import winograd
from legato.cpu.kernels.code import Code, Int, Pointer, Vector
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.product import LINE, product_for
from legato.cpu.kernels.runner import arguments


class Form(NamedTuple):
    """What a convolution is compiled for."""

    taps: int
    tile: int
    leak: float
    """1 for no activation."""
    residuals: int

    @property
    def span(self) -> int:
        """Rows that a tile reads."""
        return self.tile + self.taps - 1

    @property
    def points(self) -> int:
        return 1 if self.tile == 1 else self.span


class Settings(NamedTuple):
    weights: Pointer  # [panels, points, depth, panel]
    bias: Pointer  # [speakers, panels * panel]
    speaker_stride: Int
    input_vectors: Int
    panels: Int
    dilation: Int


def pack_weights(target: Processor, kernel: NDArray[np.float32], tile: int) -> NDArray[np.float32]:
    """From `[taps, inputs, outputs]`, where `outputs` is whole panels."""
    if tile > 1:
        # An input at a time: for one large product BLAS would wake threads, which then spin.
        by_input = np.ascontiguousarray(kernel.transpose(1, 0, 2), np.float64)
        kernel = (
            (winograd.transforms(tile, len(kernel)).kernel @ by_input).astype(np.float32).transpose(1, 0, 2)
        )
    if spare := -kernel.shape[1] % target.lanes:
        kernel = np.pad(kernel, ((0, 0), (0, spare), (0, 0)))
    return kernel.reshape(-1, kernel.shape[2] // target.panel, target.panel).transpose(1, 0, 2)


def local_floats(target: Processor, form: Form, tiles: int, inputs: int) -> int:
    return (tiles + -tiles % target.rows) * form.span * (target.padded(inputs) + target.panel)


def convolution(code: Code, target: Processor, form: Form) -> None:
    settings, task = arguments(code, Settings)
    lanes, rows, panel, dilation = target.lanes, target.rows, target.panel, settings.dilation
    stretches = task.steps.divided_up(dilation * form.tile)  # of `dilation` tiles that interleave
    tiles = stretches * dilation
    groups = tiles.divided_up(rows)
    group_size = settings.input_vectors * (form.span * rows * lanes)
    inputs = task.local  # [groups, input vectors, span, rows, lanes]; with one point, the taps come first
    products = inputs + groups * group_size  # [tiles, points, panel]

    with code.loop(stretches) as stretch, code.loop(dilation) as phase:
        tile = stretch * dilation + phase
        source, apart = task.x(stretch * dilation * form.tile + phase), task.x.stride * dilation
        packed = inputs + (tile // rows * group_size + tile % rows * lanes)
        with code.loop(settings.input_vectors) as vector:
            values = [leaky(row[0], form.leak) for row in every(source + vector * lanes, apart, form.span)]
            if form.tile == 1:
                for tap, value in enumerate(values):
                    packed[(settings.input_vectors * tap + vector) * (rows * lanes)] = value
            else:
                place = packed + vector * (form.span * rows * lanes)
                for row, value in enumerate(to_points(form.tile, form.taps, values)):
                    place[row * rows * lanes] = value

    blocks = settings.input_vectors * (form.span // form.points)
    matrix_size = blocks * (lanes * panel)
    pace = code.integer(min(LINE, panel)).divided_up(
        groups
    )  # the groups share the fetching of the next matrix
    first_panel, last_panel = task.share(settings.panels)
    with code.loop(last_panel, start=first_panel) as index:
        with code.loop(form.points) as point, code.loop(groups) as group:
            weights = settings.weights + (index * form.points + point) * matrix_size
            product_for(code, target, tiles - group * rows).call(
                inputs + (group * group_size + point * (rows * lanes)),
                weights,
                products + (group * (rows * form.points) + point) * panel,
                weights + (matrix_size + matrix_size * group // groups),
                blocks,
                code.integer(form.points * rows * lanes),
                code.integer(form.points * panel),
                pace,
            )

        bias = settings.bias + task.speaker * settings.speaker_stride
        with code.loop(stretches) as stretch, code.loop(dilation) as phase:
            made = products + (stretch * dilation + phase) * (form.points * panel)
            step = stretch * dilation * form.tile + phase
            with code.loop(panel, step=lanes) as lane:
                column, point_zero = index * panel + lane, made + lane
                values = [point_zero[point * panel] for point in range(form.points)]
                if form.tile == 1:
                    values = [values[0] + bias[column]]
                else:
                    values = from_points(form.tile, form.taps, values, bias[column])
                for residual in (task.y, task.z)[: form.residuals]:
                    terms = every(residual(step) + column, residual.stride * dilation, form.tile)
                    values = [value + term[0] for value, term in zip(values, terms, strict=True)]
                places = every(task.output(step) + column, task.output.stride * dilation, form.tile)
                for place, value in zip(places, values, strict=True):
                    place[0] = value


def leaky(x: Vector, leak: float) -> Vector:
    return x if leak == 1 else x.at_least(x * leak if leak else 0.0)


def every(first: Pointer, stride: Int, count: int) -> list[Pointer]:
    places = [first]
    while len(places) < count:
        places.append(places[-1] + stride)
    return places


def to_points(tile: int, taps: int, rows: Sequence[Vector]) -> list[Vector]:
    """Points `a` and `-a` share the sums of the even rows and of the odd ones."""
    matrix = winograd.transforms(tile, taps).inputs
    points = [_combine(matrix[0], rows)]
    for factors in matrix[1:-1:2]:
        even, odd = _combine(factors[::2], rows[::2]), _combine(factors[1::2], rows[1::2])
        points += [even + odd, even - odd]
    return [*points, _combine(matrix[-1], rows)]


def from_points(tile: int, taps: int, points: Sequence[Vector], bias: Vector | None = None) -> list[Vector]:
    """Even rows take the sums of points `a` and `-a`, and odd rows their differences."""
    pairs = list(zip(points[1:-1:2], points[2:-1:2], strict=True))
    halves = [plus + minus for plus, minus in pairs], [plus - minus for plus, minus in pairs]
    return [
        _combine([factors[0], *factors[1:-1:2], factors[-1]], [points[0], *halves[row % 2], points[-1]], bias)
        for row, factors in enumerate(winograd.transforms(tile, taps).outputs)
    ]


def _combine(
    factors: Sequence[float] | NDArray[np.float64], values: Sequence[Vector], total: Vector | None = None
) -> Vector:
    terms = [(float(np.float32(factor)), value) for factor, value in zip(factors, values, strict=True)]
    for factor, value in sorted(terms, key=lambda term: term[0] != 1):
        if abs(factor) < 1e-9:
            continue
        if total is None:
            total = value if factor == 1 else value * factor
        else:
            total = value.times_plus(factor, total)
    assert total is not None
    return total
