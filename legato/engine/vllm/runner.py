"""The vLLM runner: our head, in CUDA graphs of its own, on either side of one vLLM step."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.engine.head import Head, StockBackbone
from legato.engine.runner import HeadAdapter, Row, Runner, StepResult
from legato.engine.vllm.architectures import describe, model_config, read_tensors
from legato.engine.vllm.arguments import VERSION, vllm_arguments, vllm_environment
from legato.errors import ConfigurationError, OverloadedError
from legato.nn.device import place
from legato.nn.graphs import Graphed, ladder, rung

if TYPE_CHECKING:
    from legato.engine.vllm.internals import VllmCore

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Seat:
    request: str
    prefill: int
    steps: int
    blocks: int
    submitted: bool = False


class VllmRunner(Runner[Seat]):
    def __init__(
        self,
        stock: StockBackbone,
        head: Head,
        settings: StageSettings,
        *,
        max_positions: int,
        max_prefill: int,
    ) -> None:
        _require_vllm()
        placement = place(settings)
        self.device, self.dtype = placement.device, placement.dtype
        list(read_tensors(stock))  # fails here by name, where in a worker it would only end the process

        arguments, reasons = vllm_arguments(settings)
        for key, reason in reasons.items():
            if key in settings.engine_args:
                log.info("vLLM does not get `%s` as written: %s", key, reason)
        # vLLM also counts the id that it samples after a stream's last position.
        length = min(max_positions + 1, settings.max_model_len or max_positions + 1)
        self._folder = TemporaryDirectory(prefix="legato-vllm-")
        Path(self._folder.name, "config.json").write_text(json.dumps(model_config(stock, length)))
        self._core = _start_core(settings, arguments | {"model": self._folder.name, "max_model_len": length})

        self.max_positions = min(length - 1, self._core.blocks * self._core.block_size)
        self.max_prefill = min(max_prefill, self._core.max_step_positions)
        self._reserved_blocks = 0
        self._numbers = count()
        self._ends = HeadAdapter(head)
        self._feed = Graphed(self._ends.feed, self.device, not settings.enforce_eager)
        self._speak = Graphed(self._ends.speak, self.device, not settings.enforce_eager)
        self._batch_sizes = ladder(settings.max_num_seqs)
        opening = torch.zeros(describe(stock).width, device=self.device, dtype=self.dtype)
        self._blank = self._ends.blank_row(Seat("", 0, 0, 0), 0, opening)
        if self._feed.enabled:
            for size in reversed(self._batch_sizes):
                rows = [self._blank] * size
                self._speak(self._feed(*self._ends.feed_inputs(rows)), *self._ends.head_inputs_inputs(rows))

    def reserve(self, prefill: int, steps: int) -> Seat:
        """vLLM takes blocks as a stream grows. They are counted in advance, so it never preempts."""
        blocks = -(-(prefill + steps) // self._core.block_size)
        if self._reserved_blocks + blocks > self._core.blocks:
            raise OverloadedError("the talker's KV cache is full")
        self._reserved_blocks += blocks
        return Seat(str(next(self._numbers)), prefill, steps, blocks)

    def release(self, seat: Seat, written: int) -> None:
        self._core.abort(seat.request)
        self._reserved_blocks -= seat.blocks

    def memory(self) -> MemoryUse:
        block_bytes = self._core.block_bytes
        return MemoryUse(self._reserved_blocks * block_bytes, self._core.blocks * block_bytes)

    def prefill(self, seat: Seat, start: int, inputs: Tensor) -> None:
        self._submit(seat)
        self._core.run({seat.request: len(inputs)}, inputs)

    def decode(self, rows: Sequence[Row[Seat]]) -> StepResult:
        for row in rows:
            self._submit(row.seat)
        requests = [row.seat.request for row in rows]
        padding = rung(self._batch_sizes, len(rows)) - len(rows) if self._feed.enabled else 0
        padded = [*rows, *[self._blank] * padding]
        self._core.run(dict.fromkeys(requests, 1), self._feed(*self._ends.feed_inputs(padded))[: len(rows)])
        hidden = pad(self._core.hidden(requests), (0, 0, 0, padding))
        return self._ends.fetch(self._speak(hidden, *self._ends.head_inputs_inputs(padded))[: len(rows)])

    def shutdown(self) -> None:
        self._core.shutdown()
        self._folder.cleanup()

    def _submit(self, seat: Seat) -> None:
        if not seat.submitted:
            self._core.add(seat.request, seat.prefill + 1, seat.steps)
            seat.submitted = True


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


def _start_core(settings: StageSettings, arguments: dict[str, Any]) -> "VllmCore":
    os.environ.update(vllm_environment(settings))
    from legato.engine.vllm.internals import VllmCore

    try:
        return VllmCore(arguments)
    except (
        Exception
    ) as error:  # vLLM refuses an argument with any type, down to a bare Exception from a worker
        log.exception("vLLM did not start")
        raise ConfigurationError(
            f"vLLM did not start ({error}). `legato check` lists its arguments, and the talker's log has more"
        ) from error
