"""The native runner: sizes its batch and its KV pool from the device, and runs a PyTorch backbone on them."""

import gc
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from legato.contract.settings import StageSettings
from legato.engine.head import Head, Prefix
from legato.engine.native.kv_pool import KvPool, Pages, position_bytes
from legato.engine.native.passes import PREFILL_TILE, Passes, page_table_bytes
from legato.engine.runner import PromptSlice, Reservation, Runner
from legato.engine.state import DeviceState
from legato.errors import ConfigurationError
from legato.nn.backbone import PAGE_SIZE, Backbone
from legato.nn.sizing import FEWEST_ROWS, StepCost, fit_rows, measure_step

_LONGEST_STEP_S = 0.125
"""A newcomer's first frame waits for two or three steps."""
_TYPICAL_POSITIONS = 512
_ALLOCATOR_SLACK = 1.25
"""Memory that a graph's pool holds, over the most that its tensors take at once."""


class NativeRunner(Runner):
    """Runs a PyTorch backbone on one device, over a paged KV cache of its own."""

    prefill_tile = PREFILL_TILE
    page_size = PAGE_SIZE

    def __init__(
        self,
        backbone: Backbone,
        head: Head,
        settings: StageSettings,
        *,
        max_positions: int,
        max_prefill: int,
        free_bytes: int,
    ) -> None:
        """`free_bytes` is for the passes' working memory and the KV cache."""
        weight = next(backbone.parameters())
        self.device, self.dtype = weight.device, weight.dtype
        self.max_prefill = min(max_prefill, max_positions * settings.max_num_seqs)
        pool = partial(KvPool, backbone.kv, self.dtype, self.device)
        self.state = DeviceState(head, backbone.input_width, self.dtype, self.device)
        free_bytes -= self.state.nbytes + page_table_bytes(self.state, max_positions)

        def passes(kv: Tensor, rows: int) -> Passes:
            limits = {"max_rows": rows, "max_prefill": self.max_prefill, "max_positions": max_positions}
            return Passes(backbone, self.state, kv, **limits, graphs=not settings.enforce_eager)

        self.max_rows = settings.max_num_seqs
        if self.device.type == "cuda":
            row_bytes = min(_TYPICAL_POSITIONS, max_positions) * position_bytes(backbone.kv, self.dtype)
            free_bytes -= self._fit(settings, lambda rows: passes(pool(0).kv, rows), free_bytes, row_bytes)
        elif settings.auto_max_num_seqs:
            self.max_rows = min(self.max_rows, FEWEST_ROWS)

        self._pool = pool(min(free_bytes, settings.kv_cache_memory_bytes or free_bytes))
        self.pages, self.page_bytes = self._pool.size, self._pool.page_bytes
        if self.pages == 0:
            raise ConfigurationError(
                "the talker has no memory left for a KV cache: raise gpu_memory_utilization or "
                "kv_cache_memory_bytes, or lower max_num_seqs"
            )
        self.max_positions = min(max_positions, self.pages * PAGE_SIZE)
        self._held: dict[Reservation, Pages] = {}
        self._passes = passes(self._pool.kv, self.max_rows)
        self._passes.capture()
        self.queues_steps = self.device.type == "cuda" or self._passes.padded

    def _fit(
        self, settings: StageSettings, trial: Callable[[int], Passes], free_bytes: int, row_bytes: int
    ) -> int:
        """Tries passes on the GPU, to choose the rows if that is asked for. Gives their working memory."""
        costs: dict[int, StepCost] = {}

        def measure(step: Callable[[], None]) -> StepCost:
            cost = measure_step(step, self.device)
            return StepCost(cost.seconds, round(_ALLOCATOR_SLACK * cost.working_bytes))

        def decode_cost(rows: int) -> StepCost:
            costs[rows] = measure(partial(trial(rows).rehearse_decode, rows))
            _drop_trial_graphs()
            return costs[rows]

        prefill_bytes = measure(trial(1).rehearse_prefill).working_bytes
        _drop_trial_graphs()
        if settings.auto_max_num_seqs:
            self.max_rows = fit_rows(
                decode_cost,
                ceiling=self.max_rows,
                free_bytes=free_bytes - prefill_bytes,
                row_bytes=row_bytes,
                longest_s=_LONGEST_STEP_S,
            )
        return prefill_bytes + (costs.get(self.max_rows) or decode_cost(self.max_rows)).working_bytes

    def grow(self, pages: Mapping[Reservation, int]) -> None:
        fresh = np.split(self._pool.reserve(sum(pages.values())), np.cumsum(list(pages.values()))[:-1])
        for reservation, more in zip(pages, fresh, strict=True):
            self._held[reservation] = np.concatenate([self._held.get(reservation, more[:0]), more])
        self._passes.set_pages([(reservation.row, self._held[reservation]) for reservation in pages])

    def release(self, reservation: Reservation, written: int) -> None:
        self._pool.release(self._held.pop(reservation), written)

    def remember(self, reservation: Reservation, prefix: Prefix) -> None:
        self._pool.remember(self._held[reservation], prefix)

    def recall(self, reservation: Reservation, prefix: Prefix) -> bool:
        return self._pool.recall(self._held[reservation], prefix)

    def prefill(self, slices: Sequence[PromptSlice]) -> None:
        self._passes.prefill([(part, self._held[part.reservation]) for part in slices])

    def decode(self, reservations: Sequence[Reservation]) -> Tensor:
        pages = max(len(self._held[reservation]) for reservation in reservations)
        return self._passes.decode([reservation.row for reservation in reservations], pages)


def _drop_trial_graphs() -> None:
    gc.collect()  # a graph refers back to its passes
    torch.cuda.empty_cache()
