"""Runs a table of operations on one span of a stream, on as many threads as care to join.

The operations go in order, each cut into tasks that threads claim from a counter. A thread waits only for a
task that another has begun, so one that comes late, or never, holds nobody up.

A signal that lags by `lag` rows holds, in the span of frames `start` to `stop`, its rows from
`start * rate - lag` to `stop * rate - lag`. Before them its buffer has history, carried from the last span,
and after them slack. Rows that do not exist read as zeros, so no kernel knows of padding or of streaming.
"""

from typing import NamedTuple

from legato.cpu.kernels.code import Code, Int, Pointer, Record
from legato.cpu.kernels.processor import Processor

COUNTER_WORDS = 8
"""For each operation: tasks claimed, tasks done, and whether its output is ready. A cache line in all."""


class Place(NamedTuple):
    """Where an operation's first step lies in the scratch memory, which grows with the span."""

    offset: Int
    offset_per_frame: Int
    stride: Int
    """Floats from one step to the next."""


class Buffer(NamedTuple):
    place: Place
    """Of the span's first row. Its stride is a row."""
    rate: Int
    lag: Int
    extra: Int
    history: Int
    slack: Int
    state: Int
    """Where the history is kept between spans."""


class Operation(NamedTuple):
    kernel: Pointer
    settings: Pointer
    rate: Int
    """Steps for each frame. A step makes a row, or several when it upsamples."""
    lag: Int
    extra_steps: Int
    """Beyond the signal's end."""
    block: Int
    """Steps in a task."""
    parts: Int
    """How many ways the kernel can split a block, when there are too few blocks to go round."""
    output: Place
    x: Place
    y: Place
    z: Place
    scales: Place
    sums: Place
    buffer: Buffer
    """The output's."""


OPERANDS = 5
OPERATION_WORDS = 34


class Span(NamedTuple):
    operations: Pointer
    scratch: Pointer
    state: Pointer
    counters: Pointer
    length: Int
    """Of `operations`."""
    start: Int
    stop: Int
    total: Int
    """Frames in the whole signal, or more if its end is not yet known."""
    speaker: Int
    threads: Int


class Rows(NamedTuple):
    """A matrix in memory, which gives the address of each row."""

    first: Pointer
    stride: Int

    def __call__(self, index: Int | int) -> Pointer:
        return self.first + self.stride * index


class Task(NamedTuple):
    """A kernel's second argument. Its first is its own settings."""

    output: Rows
    x: Rows
    y: Rows
    z: Rows
    scales: Rows
    """An instance norm's, to apply to `x`."""
    sums: Rows
    """Where a kernel leaves what a later instance norm needs."""
    steps: Int
    part: Int
    parts: Int
    position: Int
    """Of the first step, in the whole signal."""
    total: Int
    speaker: Int
    local: Pointer
    """Memory of the thread's own."""

    def row(self, rows: Rows, index: Int | int) -> Pointer:
        """By its place in the whole signal, for a kernel that is given its signal whole."""
        return rows(self.position * -1 + index)

    def share(self, size: Int) -> tuple[Int, Int]:
        """This part's range of `size` things."""
        return size * self.part // self.parts, size * (self.part + 1) // self.parts


def arguments(code: Code, settings: type[Record]) -> tuple[Record, Task]:
    """Declares and reads the two arguments that the runner gives every kernel."""
    return code.argument(Pointer).read(settings), code.argument(Pointer).read(Task)


def run(code: Code, _: Processor) -> None:
    span, local = code.argument(Pointer).read(Span), code.argument(Pointer)
    with code.loop(span.length) as index:
        operation = span.operations.word(index * OPERATION_WORDS).read(Operation)
        claimed, done, ready = (span.counters.word(index * COUNTER_WORDS + word) for word in range(3))

        origin = span.start * operation.rate - operation.lag
        first = origin.at_least(0)
        stop = (span.stop * operation.rate - operation.lag).at_most(
            span.total * operation.rate + operation.extra_steps
        )
        blocks = (stop - first).at_least(1).divided_up(operation.block)
        parts = code.select(blocks < span.threads * 4, operation.parts.at_most(span.threads), code.integer(1))

        claim = code.here()
        number = claimed.increment()
        with code.when(number < blocks * parts):
            position = first + number // parts * operation.block
            with code.when(position < stop):
                output, x, y, z, scales, sums = (
                    Rows(_rows(span, at)(position - origin), at.stride)
                    for at in operation
                    if isinstance(at, Place)
                )
                steps = (stop - position).at_most(operation.block)
                where = (steps, number % parts, parts, position, span.total, span.speaker, local)
                task = Task(output, x, y, z, scales, sums, *where)
                operation.kernel.call(operation.settings, code.write(task))
            with code.when(done.increment().equals(blocks * parts - 1)):
                _settle(span, operation.buffer)
                ready.increment()
            code.go_to(claim)

        wait = code.here()
        with code.when(ready.observe().equals(0)):
            code.external("sched_yield", "i32")  # the thread that is awaited may need this very core
            code.go_to(wait)


def _rows(span: Span, place: Place) -> Rows:
    return Rows(
        span.scratch + (place.offset + place.offset_per_frame * (span.stop - span.start)), place.stride
    )


def _settle(span: Span, buffer: Buffer) -> None:
    """Zeroes the rows that lie just outside the signal, and exchanges the history."""
    rows, origin = _rows(span, buffer.place), span.start * buffer.rate - buffer.lag
    count = (span.stop - span.start) * buffer.rate
    begin, end = origin * -1, (span.total * buffer.rate + buffer.extra - origin).at_most(count)
    for start, stop in ((begin - buffer.history, begin), (end, end + buffer.slack)):
        start, stop = (row.at_least(0).at_most(count + buffer.slack) for row in (start, stop))
        rows(start).clear((stop - start) * rows.stride)
    kept, size = span.state + buffer.state, buffer.history * rows.stride
    rows(buffer.history * -1).fill_from(kept, size)
    kept.fill_from(rows(count - buffer.history), size)
