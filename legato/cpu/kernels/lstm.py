"""The recurrence of a bidirectional LSTM. What the input adds to its gates is a convolution before it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from legato.cpu.kernels.code import Code, Int, Pointer, Variable, Vector
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.rowwise import exp
from legato.cpu.kernels.runner import arguments

_GATES = 4  # input, forget, cell and output, as in PyTorch
_VECTORS = 2  # of units at a time, for eight independent sums


class Settings(NamedTuple):
    weights: Pointer  # [directions, groups of units, size, gates, units]
    size: Int
    """Of one direction's state. It is whole panels."""


def pack_weights(target: Processor, recurrent: NDArray[np.float32]) -> NDArray[np.float32]:
    """From `[directions, gates * size, size]`."""
    size = recurrent.shape[2]
    return recurrent.reshape(2, _GATES, -1, _VECTORS * target.lanes, size).transpose(0, 2, 4, 1, 3)


def lstm(code: Code, target: Processor) -> None:
    """A row of `x` is `[directions, gates, size]`, and one of the output `[directions, size]`."""
    settings, task = arguments(code, Settings)
    size, lanes, units = settings.size, target.lanes, _VECTORS * target.lanes
    cells, no_state = task.local, task.local + size
    first, last = task.share(code.integer(2))
    with code.loop(last, start=first) as direction:
        task.local.clear(size * 2)
        before = Variable(no_state)
        with code.loop(task.steps) as step:
            row = code.select(direction.equals(0), step, task.steps - 1 - step)
            given, state = task.x(row) + direction * size * _GATES, task.output(row) + direction * size
            with code.loop(size, step=units) as index:
                # Back and forth, so that weights which just overflow the cache are still mostly found in it.
                unit = code.select((step % 2).equals(0), index, size - units - index)
                places = [size * gate + unit + lane for gate in range(_GATES) for lane in (0, lanes)]
                sums = [Variable(given[place]) for place in places]
                weights = settings.weights + (direction * size + unit) * size * _GATES
                with code.loop(size) as inner:
                    factor, column = before.value.one(inner).spread(), weights + inner * (_GATES * units)
                    for at, total in enumerate(sums):
                        total.value = factor.times_plus(column[at * lanes], total.value)
                for vector in range(_VECTORS):
                    entry, forget, cell, output = (total.value for total in sums[vector::_VECTORS])
                    place = unit + vector * lanes
                    kept = cells[place] * _sigmoid(forget)
                    cells[place] = cell = _sigmoid(entry).times_plus(_tanh(cell), kept)
                    state[place] = _sigmoid(output) * _tanh(cell)
            before.value = state


def _sigmoid(x: Vector) -> Vector:
    return 1 / (exp(x * -1) + 1)


def _tanh(x: Vector) -> Vector:
    return _sigmoid(x * 2).times_plus(2, -1)
