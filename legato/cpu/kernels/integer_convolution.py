"""A convolution over a whole signal whose products are of 16-bit integers, which x86 multiplies in pairs.

It goes as `convolution.py` does, and also applies an instance norm's gain and shift to what it reads and sums
what it writes for the next norm. Each tile and each output channel has a scale of its own. Those keep the
Euclidean lengths of the two operands below `_INPUT_LENGTH` and `_WEIGHT_LENGTH`, so no sum can overflow.
The error is about -60 dB.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from legato.cpu.kernels import convolution, fourier, winograd
from legato.cpu.kernels.code import ROUNDER, Code, Int, Pointer, Variable, Vector
from legato.cpu.kernels.instance_norm import activate, add_rows, store_sums
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.product import LINE, product_for
from legato.cpu.kernels.runner import Rows, Task, arguments

_INPUT_LENGTH, _WEIGHT_LENGTH, _LARGEST = 32_700, 65_400, 32_767
_WINOGRAD_SPAN = 4  # the only size whose points, 0, 1, -1 and infinity, amplify no error

Transformed = Iterable[tuple[int, Vector]]


class Form(NamedTuple):
    """What an integer convolution is compiled for. With a `tile` of 1 it has one tap."""

    taps: int
    tile: int
    leak: float | None
    """1 for no activation, and None for a Snake."""
    residuals: int
    normalises: bool

    @property
    def span(self) -> int:
        """Rows that a tile reads."""
        return self.tile + self.taps - 1

    @property
    def points(self) -> int:
        return len(fourier.network(self.span).matrix) if self.span > _WINOGRAD_SPAN else self.span

    def matrices(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """What takes the rows to the points, `[points, span]`, and the taps, `[points, taps]`."""
        if self.span > _WINOGRAD_SPAN:
            return fourier.network(self.span).matrix, fourier.network(self.span).kernel(self.taps)
        if self.span == 1:
            return np.ones((1, 1)), np.ones((1, 1))
        transforms = winograd.transforms(self.tile, self.taps)
        return transforms.inputs, transforms.kernel

    def to_points(self, row: Callable[[int], Vector]) -> Transformed:
        if self.span > _WINOGRAD_SPAN:
            return fourier.network(self.span).to_points(row)
        rows = [row(index) for index in range(self.span)]
        return enumerate(rows if self.span == 1 else convolution.to_points(self.tile, self.taps, rows))

    def from_points(self, point: Callable[[int], Vector]) -> Transformed:
        if self.span > _WINOGRAD_SPAN:
            return (pair for pair in fourier.network(self.span).from_points(point) if pair[0] < self.tile)
        points = [point(index) for index in range(self.span)]
        return enumerate(points if self.span == 1 else convolution.from_points(self.tile, self.taps, points))


class Settings(NamedTuple):
    weights: Pointer  # [panels, points, inputs / 2, panel] pairs
    scales_and_bias: Pointer  # [2, panels * panel]
    snake: Pointer  # [2, inputs]
    inputs: Int
    """In whole panels."""
    panels: Int
    dilation: Int
    behind: Int
    """Rows before a step's own that it reads."""
    rate: Int
    extra_rows: Int
    extra_steps: Int
    block: Int
    """Tiles in a task. They are numbered through the signal, and each `dilation` of them interleave."""


def pack_weights(
    target: Processor, form: Form, kernel: NDArray[np.float32]
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """From `[taps, inputs, outputs]`, both in whole panels. Also gives each output's scale."""
    # An input at a time: for one large product BLAS would wake threads, which spin while both stages load.
    points = form.matrices()[1].astype(np.float32) @ np.ascontiguousarray(kernel.transpose(1, 0, 2))
    lengths = np.sqrt(np.einsum("ipo,ipo->po", points, points).max(0))
    largest = np.maximum(points.max((0, 1)), -points.min((0, 1)))
    scales = np.maximum(np.maximum(lengths / _WEIGHT_LENGTH, largest / _LARGEST), 1e-30)
    points /= scales
    whole = np.rint(points, out=points).astype(np.int32)  # [inputs, points, outputs]
    pairs = (whole[1::2] << 16) | (whole[::2] & 0xFFFF)
    return pairs.reshape(*pairs.shape[:2], -1, target.panel).transpose(2, 1, 0, 3), scales


def local_floats(target: Processor, form: Form, tiles: int, inputs: int) -> int:
    return form.span * inputs + (tiles + -tiles % target.rows) * (
        form.points * (inputs // 2 + target.panel) + target.lanes
    )


def integer_convolution(code: Code, target: Processor, form: Form) -> None:
    settings, task = arguments(code, Settings)
    lanes, rows, panel, dilation = target.lanes, target.rows, target.panel, settings.dilation
    points, width, first_tile = form.points, settings.inputs, task.position // form.tile
    steps = task.total * settings.rate + settings.extra_steps
    tiles = (
        (steps.divided_up(dilation * form.tile) * dilation - first_tile).at_most(settings.block).at_least(0)
    )
    groups, blocks = tiles.divided_up(rows), width // (2 * lanes)
    group_size = blocks * (points * rows * lanes)
    activated = task.local  # [input vectors, span, lanes]
    tile_scales = activated + width * form.span  # [tiles, lanes]
    inputs = tile_scales + groups * (rows * lanes)  # [groups, blocks, points, rows, lanes] pairs
    products = inputs + groups * group_size  # [tiles, points, panel]

    def first_step(tile: Int) -> Int:
        return (first_tile + tile) // dilation * (dilation * form.tile) + (first_tile + tile) % dilation

    def tile_rows(signal: Rows, step: Int) -> Rows:
        return Rows(task.row(signal, step), signal.stride * dilation)

    gain = float(np.linalg.norm(form.matrices()[0], axis=1).max())
    with code.loop(tiles) as tile:
        length = _activate_tile(code, form, settings, task, first_step(tile) - settings.behind, activated)
        tile_scales[tile * lanes] = scale = (length * (gain / _INPUT_LENGTH)).at_least(1e-30).spread()
        inverse, packed = 1 / scale, inputs + (tile // rows * group_size + tile % rows * lanes)
        following = tile_rows(task.x, first_step(tile + 1) - settings.behind)
        with code.loop(width // lanes) as vector:
            source = activated + vector * (form.span * lanes)
            place = packed + (vector // 2 * (points * rows * lanes) + vector % 2 * (lanes // 2))
            _prefetch(following, vector * lanes, form.span)
            for at, value in form.to_points(lambda row: source[row * lanes]):
                (place + at * rows * lanes).store_low_halves(value.times_plus(inverse, ROUNDER))

    matrix_size, outputs = blocks * (lanes * panel), settings.panels * panel
    pace = code.integer(min(LINE, panel)).divided_up(groups.at_least(1))
    first_panel, last_panel = task.share(settings.panels)
    residuals = (task.y, task.z)[: form.residuals]
    with code.loop(last_panel, start=first_panel) as index:
        with code.loop(points) as point, code.loop(groups) as group:
            weights = settings.weights + (index * points + point) * matrix_size
            product_for(code, target, tiles - group * rows, paired=True).call(
                inputs + (group * group_size + point * (rows * lanes)),
                weights,
                products + (group * (rows * points) + point) * panel,
                weights + (matrix_size + matrix_size * group // groups),
                blocks,
                code.integer(points * rows * lanes),
                code.integer(points * panel),
                pace,
            )
            # The products leave memory idle, so the rows that they will be added to are fetched meanwhile.
            call, calls, strips = point * groups + group, groups * points, tiles * (panel // LINE)
            with code.loop(strips * (call + 1) // calls, start=strips * call // calls) as strip:
                step, column = first_step(strip % tiles), index * panel + strip // tiles * LINE
                for signal in (task.output, *residuals):
                    _prefetch(tile_rows(signal, step), column, form.tile)

        sums = [Variable(code.constant(0)) for _ in range(2 * target.vectors)]
        with code.loop(tiles) as tile:
            step = first_step(tile)
            made = tile_rows(task.output, step)
            with code.loop(panel, step=lanes) as lane:
                column, point_zero = index * panel + lane, products + (tile * (points * panel) + lane)
                scale = tile_scales[tile * lanes] * settings.scales_and_bias[column]
                bias = settings.scales_and_bias[outputs + column]
                for row, value in form.from_points(lambda at: point_zero[at * panel].from_integers()):
                    value = value.times_plus(scale, bias)
                    for residual in residuals:
                        value += tile_rows(residual, step)(row)[column]
                    made(row)[column] = value
            if form.normalises:
                count = (steps - step).at_least(0).divided_up(dilation).at_most(form.tile)
                add_rows(code, Rows(made.first + index * panel, made.stride), count, sums)
        if form.normalises:
            store_sums(task.row(task.sums, first_tile // settings.block) + index * panel, outputs, sums)


def _prefetch(rows: Rows, column: Int, count: int) -> None:
    for place in convolution.every(rows.first + column, rows.stride, count):
        place.prefetch()


def _activate_tile(
    code: Code, form: Form, settings: Settings, task: Task, first: Int, into: Pointer
) -> Vector:
    """Puts a tile's rows, activated, where the transform reads them. Gives their Euclidean length."""
    lanes, width = code.lanes, settings.inputs
    end = task.total * settings.rate + settings.extra_rows
    start = (first * -1).at_least(0).divided_up(settings.dilation).at_most(form.span)
    stop = (end - first).at_least(0).divided_up(settings.dilation).at_most(form.span)
    with code.when((stop - start) < form.span):
        into.clear(width * form.span)  # padding is zero after the activation
    scales, squares = task.row(task.scales, 0), [Variable(code.constant(0)) for _ in range(2)]
    with code.loop(width, step=2 * lanes) as column:
        columns = [column, column + lanes]
        affines = [(scales[at], scales[width + at]) if form.normalises else None for at in columns]
        activations = [activate(form.leak, settings.snake + at, width) for at in columns]
        with code.loop(stop, start=start) as row:
            source = task.row(task.x, first + row * settings.dilation)
            for at, affine, activation, total in zip(columns, affines, activations, squares, strict=True):
                value = activation(source[at].times_plus(*affine) if affine else source[at])
                into[at * form.span + row * lanes] = value
                total.value = value.times_plus(value, total.value)
    return (squares[0].value + squares[1].value).total().sqrt()
