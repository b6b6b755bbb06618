"""`max_num_seqs: auto`: how many rows a step should have, from what steps cost on the device at hand."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import torch

from legato.nn.ladders import doublings
from legato.nn.timing import device_seconds

logger = logging.getLogger(__name__)

FEWEST_ROWS = 8
"""Where the search starts, and what a CPU runs: it gains little beyond, and measuring would take minutes."""
_WORTHWHILE_GAIN = 1.05
_FORGIVEN_MISSES = 1
"""Another program on the card, or a size that pads badly, can spoil one timing."""


@dataclass(frozen=True)
class StepCost:
    """The measured time and memory of one step."""

    seconds: float
    working_bytes: int
    """Activations, and whatever else the step allocates."""


def measure_step(step: Callable[[], object], device: torch.device) -> StepCost:
    """Runs `step` a few times on a GPU. The first may capture a graph, and shows the memory."""
    before = torch.cuda.memory_allocated(device)
    torch.cuda.reset_peak_memory_stats(device)
    step()
    working_bytes = torch.cuda.max_memory_allocated(device) - before
    return StepCost(device_seconds(step, device), working_bytes)


def fit_rows(
    measure: Callable[[int], StepCost], *, ceiling: int, free_bytes: int, row_bytes: int, longest_s: float
) -> int:
    """Doubles the rows while that buys throughput, a step lasts at most `longest_s`, and the memory holds.

    `free_bytes` must hold a step's working memory and `row_bytes` of state for each row. A size is tried only
    if a smaller one predicts that it fits, so the search cannot run out of memory.
    """
    rows, *larger = doublings(min(FEWEST_ROWS, ceiling), ceiling)
    cost, misses = measure(rows), 0
    for wanted in larger:
        more = min(wanted, free_bytes * rows // max(1, cost.working_bytes + rows * row_bytes))
        if more <= rows:
            break
        tried = measure(more)
        if tried.seconds > longest_s:
            break
        if (more / tried.seconds) / (rows / cost.seconds) >= _WORTHWHILE_GAIN ** (1 + misses):
            rows, cost, misses = more, tried, 0
        elif (misses := misses + 1) > _FORGIVEN_MISSES:
            break
    logger.info("max_num_seqs: auto chose %d rows, at %.1f ms a step", rows, 1000 * cost.seconds)
    return rows
