"""Looks for the gapless capacity in the few trials that a short loan of a machine allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

_PRECISION = 0.1
_STRIDE = 1.5


@dataclass(frozen=True)
class Bounds:
    passed: int = 0
    failed: int | None = None


def bracket(holds: Callable[[int], bool], guess: int, has_time: Callable[[], bool]) -> Bounds:
    """Starts at `guess`, and tries at least that. Then it strides up, or halves what is still in doubt."""
    passed, failed, listeners = 0, None, guess
    while True:
        if holds(listeners):
            passed = listeners
        else:
            failed = listeners
        if not has_time() or (failed is not None and failed - passed <= max(1, passed * _PRECISION)):
            return Bounds(passed, failed)
        listeners = math.ceil(passed * _STRIDE) if failed is None else (passed + failed) // 2
