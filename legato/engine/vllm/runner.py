"""The vLLM runner: our head, in CUDA graphs of its own, on either side of one vLLM step."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from itertools import count
from typing import TYPE_CHECKING, Any

import torch
from torch.nn.functional import pad

from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.engine.head import Head, StockBackbone
from legato.engine.head_adapter import HeadAdapter
from legato.engine.runner import PendingStep, PromptSlice, Row, Runner
from legato.engine.vllm.architectures import describe, model_config, read_tensors
from legato.engine.vllm.arguments import VERSION, vllm_arguments, vllm_environment
from legato.engine.vllm.memory import gpu_memory_arguments
from legato.errors import ConfigurationError, OverloadedError
from legato.nn.device import place
from legato.nn.graphs import Graphed, ladder, rung

if TYPE_CHECKING:
    from legato.engine.vllm.internals import VllmCore

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Blocks:
    """What a slot has reserved of vLLM's cache."""

    request: str
    prefill: int
    steps: int
    count: int
    submitted: bool = False


class VllmRunner(Runner[Blocks]):
    def __init__(
        self,
        stock: StockBackbone,
        head: Head,
        settings: StageSettings,
        *,
        max_positions: int,
        max_prefill: int,
        free_bytes: int,
    ) -> None:
        _require_vllm()
        placement = place(settings)
        self.device, self.dtype = placement.device, placement.dtype
        list(read_tensors(stock))  # fails here by name, where in a worker it would only end the process

        arguments, reasons = vllm_arguments(settings)
        for key, reason in reasons.items():
            if key in settings.engine_args:
                log.info("vLLM does not get `%s` as written: %s", key, reason)
        architecture = describe(stock)
        if self.device.type == "cuda":
            arguments |= gpu_memory_arguments(
                architecture,
                itemsize=self.dtype.itemsize,
                cards=settings.tensor_parallel_size,
                free_bytes=free_bytes,
                total_bytes=torch.cuda.get_device_properties(self.device).total_memory,
                cache_bytes=settings.kv_cache_memory_bytes,
            )
        # vLLM also counts the id that it samples after a segment's last position.
        length = min(max_positions + 1, settings.max_model_len or max_positions + 1)
        self._core = _start_core(settings, model_config(stock, length), arguments | {"max_model_len": length})

        self.max_positions = min(length - 1, self._core.blocks * self._core.block_size)
        self.max_prefill = min(max_prefill, self._core.max_step_positions)
        self.max_rows = arguments["max_num_seqs"]
        self._reserved_blocks = 0
        self._numbers = count()
        self._ends = HeadAdapter(head, self.max_rows, self.device)
        self._feed = Graphed(self._ends.feed, self.device, not settings.enforce_eager)
        self._speak = Graphed(self._ends.speak, self.device, not settings.enforce_eager)
        self._batch_sizes = ladder(self.max_rows)
        opening = torch.zeros(architecture.width, device=self.device, dtype=self.dtype)
        self._blank = self._ends.blank_row(Blocks("", 0, 0, 0), 0, opening)
        if self._feed.enabled:
            for size in reversed(self._batch_sizes):
                self._speak(*self._feed(*self._ends.inputs([self._blank] * size)))

    def reserve(self, prefill: int, steps: int) -> Blocks:
        """vLLM takes blocks as a segment grows. They are counted in advance, so it never preempts."""
        blocks = -(-(prefill + steps) // self._core.block_size)
        if self._reserved_blocks + blocks > self._core.blocks:
            raise OverloadedError("the talker's KV cache is full")
        self._reserved_blocks += blocks
        return Blocks(str(next(self._numbers)), prefill, steps, blocks)

    def release(self, reservation: Blocks, written: int) -> None:
        self._core.abort(reservation.request)
        self._reserved_blocks -= reservation.count

    def memory(self) -> MemoryUse:
        block_bytes = self._core.block_bytes
        return MemoryUse(self._reserved_blocks * block_bytes, self._core.blocks * block_bytes)

    def prefill(self, slices: Sequence[PromptSlice[Blocks]]) -> None:
        for part in slices:
            self._submit(part.reservation)
        positions = {part.reservation.request: len(part.inputs) for part in slices}
        self._core.run(positions, torch.cat([part.inputs for part in slices]))

    def decode(self, rows: Sequence[Row[Blocks]]) -> PendingStep:
        for row in rows:
            self._submit(row.reservation)
        requests = [row.reservation.request for row in rows]
        padding = rung(self._batch_sizes, len(rows)) - len(rows) if self._feed.enabled else 0
        embedded, *head_inputs = self._feed(*self._ends.inputs([*rows, *[self._blank] * padding]))
        self._core.run(dict.fromkeys(requests, 1), embedded[: len(rows)])
        hidden = pad(self._core.hidden(requests), (0, 0, 0, padding))
        return self._ends.fetch(self._speak(hidden, *head_inputs)[: len(rows)])

    def shutdown(self) -> None:
        self._core.shutdown()

    def _submit(self, reservation: Blocks) -> None:
        if not reservation.submitted:
            self._core.add(reservation.request, reservation.prefill + 1, reservation.steps)
            reservation.submitted = True


def _require_vllm() -> None:
    advice = "install Legato with its `vllm` extra, or set `engine: native`"
    try:
        found = metadata.version("vllm")
    except metadata.PackageNotFoundError:
        raise ConfigurationError(
            f"this talker is set to run on vLLM, which is not installed: {advice}"
        ) from None
    if found.partition("+")[0] != VERSION:
        raise ConfigurationError(f"this talker needs vLLM {VERSION}, but {found} is installed: {advice}")


def _start_core(settings: StageSettings, config: dict[str, Any], arguments: dict[str, Any]) -> "VllmCore":
    os.environ.update(vllm_environment(settings))
    from legato.engine.vllm.internals import VllmCore

    try:
        return VllmCore(config, arguments)
    except Exception as error:  # vLLM refuses an argument with any type, down to a bare Exception
        log.exception("vLLM did not start")
        raise ConfigurationError(
            f"vLLM did not start ({error}). `legato check` lists its arguments, and the talker's log has more"
        ) from error
