"""What both stages' warm-up trials need."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from legato.contract.model import Model, Slot
from legato.errors import LegatoError, OverloadedError

Result = TypeVar("Result")

TRIAL_TIME_S = 1.0
"""A trial stops after this long, once it has seen enough output to time."""
WARM_UP_VOICE_KEY = "warm-up"


def trial_rows(max_rows: int) -> int:
    """The size of the batched trial. A model that batches hundreds of rows shows no cost for a few."""
    return min(max_rows, max(4, max_rows // 4))


def open_slots(stack: ExitStack, model: Model[Slot], opener: Callable[[], Slot], rows: int) -> list[Slot]:
    """Up to `rows` slots, as memory allows, which `stack` closes."""
    slots: list[Slot] = []
    for _ in range(rows):
        try:
            slots.append(opener())
        except OverloadedError:
            if not slots:
                raise
            break
        stack.callback(model.close, slots[-1])
    return slots


def checked(result: Result | LegatoError) -> Result:
    if isinstance(result, LegatoError):
        raise result
    return result
