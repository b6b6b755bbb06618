"""The contract between the stage services and a model.

A stage calls a model from two kinds of thread. `prepare_voice` and `prompt` run on worker threads, may be
slow, and must leave alone whatever a step uses. Everything else runs on the model's one thread, where a call
holds up every other turn: keep it short, and return early with work left over rather than run long.

A *slot* is the model's state for one segment (about a sentence) of one turn. A slot appears at most once
in a step, and may sit out any number of steps. Its output depends on its request alone, never on its
neighbours or on how its work was sliced.

Raise `InvalidRequestError` for a request that the model cannot serve, and `OverloadedError` from `open` when
memory is short. A step reports one slot's failure by returning the error in that slot's place.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

Slot = TypeVar("Slot")


@dataclass(frozen=True)
class MemoryUse:
    """The memory that a model's slots hold, and its limit. Weights are not counted."""

    used_bytes: int = 0
    limit_bytes: int = 0


class Model(ABC, Generic[Slot]):
    """What a talker and a decoder have in common."""

    max_rows: int | None = None
    """Rows in one step, if the model chose them under `max_num_seqs: auto`."""

    @abstractmethod
    def close(self, slot: Slot) -> None:
        """Free a slot, finished or not. Called once for each."""

    def memory(self) -> MemoryUse:
        return MemoryUse()

    def shutdown(self) -> None:
        """Stop threads and processes that the model started."""
