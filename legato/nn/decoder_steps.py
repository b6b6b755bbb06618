"""How many rows a decoder's step has, and how much memory the step needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch

from legato.contract.settings import StageSettings
from legato.nn.sizing import FEWEST_ROWS, StepCost, fit_rows, measure_step

LONGEST_STEP_S = 0.04
"""A newcomer's first chunk waits for the step in progress."""
# A step's memory is held twice while it is captured: by the plain run before, and by the graphs' pool. Graphs
# of other shapes fragment that pool, and keep their own inputs and outputs.
_MEMORY_SLACK = 2.5


@dataclass(frozen=True)
class StepSize:
    rows: int
    working_bytes: int = 0
    """To be kept free of state. Not measured on a CPU, which commits memory as it goes."""


def size_steps(
    step_of: Callable[[int], Callable[[], object]],
    settings: StageSettings,
    device: torch.device,
    *,
    free_bytes: int,
    row_bytes: int,
) -> StepSize:
    """`step_of(rows)` gives a typical step of its own, which is run, timed and thrown away.

    `free_bytes` must hold the step, and `row_bytes` of state for each of its rows.
    """
    rows, auto = settings.max_num_seqs, settings.auto_max_num_seqs
    if device.type != "cuda":
        return StepSize(min(rows, FEWEST_ROWS) if auto else rows)

    @cache
    def measure(rows: int) -> StepCost:
        cost = measure_step(step_of(rows), device)
        torch.cuda.empty_cache()
        return StepCost(cost.seconds, round(_MEMORY_SLACK * cost.working_bytes))

    before = torch.cuda.memory_allocated(device)
    if auto:
        rows = fit_rows(
            measure, ceiling=rows, free_bytes=free_bytes, row_bytes=row_bytes, longest_s=LONGEST_STEP_S
        )
    working_bytes = measure(rows).working_bytes
    # cuBLAS keeps a workspace for each stream that a trial ran on.
    return StepSize(rows, working_bytes + max(0, torch.cuda.memory_allocated(device) - before))
