"""The matrix product that does nearly all the arithmetic: a few rows by one panel of columns."""

from collections.abc import Callable

from legato.cpu.kernels.code import Code, Int, Pointer, Variable, Vector
from legato.cpu.kernels.processor import Processor

LINE = 16
"""Floats in a cache line."""


class Sums:
    """`[rows, panel]`, in registers."""

    def __init__(self, code: Code, target: Processor, rows: int, paired: bool = False) -> None:
        """If `paired`, each operand is two int16s in the room of a float, and the sums are int32s."""
        self._times_plus = Vector.pairs_times_plus if paired else Vector.times_plus
        self._columns = range(0, target.panel, target.lanes)
        self._sums = [[Variable(code.constant(0)) for _ in self._columns] for _ in range(rows)]

    def add(self, left: Callable[[int], Vector], right: Pointer) -> None:
        """Adds the outer product of a float for each row and a panel."""
        panel = [right[column] for column in self._columns]
        for row, sums in enumerate(self._sums):
            factor = left(row).spread()
            for total, vector in zip(sums, panel, strict=True):
                total.value = self._times_plus(factor, vector, total.value)

    def store(self, output: Pointer, stride: Int | int) -> None:
        for sums in self._sums:
            for column, total in zip(self._columns, sums, strict=True):
                output[column] = total.value
            output += stride


def product_for(code: Code, target: Processor, rows: Int, *, paired: bool = False) -> Pointer:
    """The shortest of three products that covers `rows`, or the tallest."""
    chosen, third = code.address(target.address(product, target.rows, paired)), target.rows // 3
    for height in (2 * third, third):
        chosen = code.select(rows > height, chosen, code.address(target.address(product, height, paired)))
    return chosen


def product(code: Code, target: Processor, rows: int, paired: bool = False) -> None:
    """`left` `[blocks, target.rows, lanes]` by `right` `[blocks * lanes, panel]`.

    Meanwhile it fetches the weights that come next: at each step, lines that lie `pace` floats apart.
    """
    left, right, output, ahead = (code.argument(Pointer) for _ in range(4))
    blocks, block_stride, output_stride, pace = (code.argument(Int) for _ in range(4))
    sums, unrolled = Sums(code, target, rows, paired), 4
    weights, fetched = Variable(right), Variable(ahead)
    with code.loop(blocks) as block, code.loop(target.lanes, step=unrolled) as lane:
        factors = left + block * block_stride + lane
        for step in range(unrolled):
            for _ in range(max(1, target.panel // LINE)):
                fetched.value.prefetch()
                fetched.value += pace
            column = factors + step
            sums.add(lambda row, at=column: at.one(row * target.lanes), weights.value)  # type: ignore[misc]
            weights.value += target.panel
    sums.store(output, output_stride)
