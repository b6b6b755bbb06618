"""Segments' fixed-size state, kept on the device so that a step moves it with one kernel each way."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

_BLANK, _DISCARD = 0, 1


@dataclass(eq=False)
class StateRow:
    """Where a segment's next step reads and writes. By default a padding row, which leaves no trace."""

    target: int = _DISCARD
    source: int = _BLANK

    def advance(self) -> tuple[int, int]:
        """The source and target of one step, whose result the next then reads."""
        source, self.source = self.source, self.target
        return source, self.target

    def restart(self) -> None:
        self.source = _BLANK


class StatePool:
    """The device memory that holds a fixed-size state for each slot.

    Allocated once, because graphs hold its address. A CPU commits a row only when it is first written.
    """

    def __init__(self, blank: Sequence[Tensor], capacity: int) -> None:
        """`blank` is the state of a new segment: tensors of one row each."""
        self.capacity = capacity
        self.size = capacity + 2
        """Rows, with the two that padding uses."""
        self._parts = [part.new_empty(self.size, *part.shape[1:]) for part in blank]
        for part, start in zip(self._parts, blank, strict=True):
            part[_BLANK] = start[0]
        self._free = list(reversed(range(2, self.size)))

    @property
    def available(self) -> int:
        return len(self._free)

    def take(self) -> StateRow:
        return StateRow(self._free.pop())

    def give_back(self, row: StateRow) -> None:
        self._free.append(row.target)

    def read(self, sources: Tensor) -> list[Tensor]:
        return [part.index_select(0, sources) for part in self._parts]

    def write(self, targets: Tensor, state: Sequence[Tensor]) -> None:
        for part, rows in zip(self._parts, state, strict=True):
            part.index_copy_(0, targets, rows)
