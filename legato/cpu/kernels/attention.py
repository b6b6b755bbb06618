"""Attention over a whole signal, where keys and values near the query have a term for their offset.

A task takes one panel of queries, a query to a lane. The softmax then runs down the rows, with no sums across
lanes, and keys and values are read where they lie.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from legato.cpu.kernels.code import Code, Int, Pointer, Variable
from legato.cpu.kernels.processor import Processor
from legato.cpu.kernels.product import Sums
from legato.cpu.kernels.rowwise import exp
from legato.cpu.kernels.runner import arguments

ROWS = 6
"""Of its products. Keys and offsets are read in whole groups of this many."""


class Settings(NamedTuple):
    offset_keys: Pointer  # [band, size]
    offset_values: Pointer  # [band, size]
    band: Int
    heads: Int
    size: Int
    """Of a head."""


def local_floats(target: Processor, size: int, band: int) -> int:
    """And a panel for each row of the signal."""
    return (3 * (size + ROWS) + band + 2 * ROWS) * target.panel


def attention(code: Code, target: Processor) -> None:
    """`x`, `y` and `z` are the scaled queries, the keys and the values."""
    settings, task = arguments(code, Settings)
    panel, size, band, total = target.panel, settings.size, settings.band, task.total
    queries = task.local  # [size, panel]
    mixed, from_offsets = (queries + (size + ROWS) * (panel * index) for index in (1, 2))  # the same
    near = from_offsets + (size + ROWS) * panel  # [band, panel]
    scores = near + (band + ROWS) * panel  # [total, panel]

    def multiply(
        left: Callable[[Int, Int], Pointer], rows: Int, depth: Int, right: Pointer, output: Pointer
    ) -> None:
        with code.loop(rows, step=ROWS) as first:
            sums = Sums(code, target, ROWS)
            with code.loop(depth) as inner:
                sums.add(lambda row: left(first + row, inner).one(), right + inner * panel)
            sums.store(output + first * panel, panel)

    @contextmanager
    def on_band() -> Iterator[tuple[Int, Int]]:
        """Each place in `near` whose key exists, and its place in `scores`."""
        with code.loop(band) as offset, code.loop(task.steps) as query:
            key = task.position + query + offset - band // 2
            with code.when(key > -1), code.when(key < total):
                yield offset * panel + query, key * panel + query

    first_head, last_head = task.share(settings.heads)
    with code.loop(last_head, start=first_head) as head:
        column = head * size
        with code.loop(panel) as query, code.loop(size) as channel:
            queries[channel * panel + query] = task.x(query).one(column + channel)

        multiply(
            lambda key, channel: task.y(key - task.position) + column + channel, total, size, queries, scores
        )
        multiply(
            lambda offset, channel: settings.offset_keys + offset * size + channel, band, size, queries, near
        )
        with on_band() as (in_near, in_scores):
            scores[in_scores] = scores.one(in_scores) + near.one(in_near)

        _softmax(code, target, scores, total)

        near.clear(band * panel)
        with on_band() as (in_near, in_scores):
            near[in_near] = scores.one(in_scores)
        multiply(
            lambda channel, key: task.z(key - task.position) + column + channel, size, total, scores, mixed
        )
        multiply(
            lambda channel, offset: settings.offset_values + offset * size + channel,
            size,
            band,
            near,
            from_offsets,
        )

        with code.loop(task.steps) as query, code.loop(size) as channel:
            place = channel * panel + query
            task.output(query)[column + channel] = mixed.one(place) + from_offsets.one(place)

    channels = settings.heads * size
    with code.when(task.part.equals(0)), code.loop(task.steps) as query:
        (task.output(query) + channels).clear(task.output.stride - channels)


def _softmax(code: Code, target: Processor, scores: Pointer, rows: Int) -> None:
    """Down each column of `[rows, panel]`."""
    with code.loop(target.panel, step=target.lanes) as lane:
        column, stop = scores + lane, rows * target.panel
        highest, total = Variable(column[0]), Variable(code.constant(0))
        with code.loop(stop, step=target.panel) as row:
            highest.value = highest.value.at_least(column[row])
        with code.loop(stop, step=target.panel) as row:
            column[row] = share = exp(column[row] - highest.value)
            total.value += share
        scale = 1 / total.value
        with code.loop(stop, step=target.panel) as row:
            column[row] *= scale
