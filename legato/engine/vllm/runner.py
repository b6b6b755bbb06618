"""The vLLM runner: one vLLM step, and then our head, in CUDA graphs of its own."""

import logging
import os
from collections.abc import Sequence
from importlib import metadata
from itertools import count
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from legato.contract.settings import StageSettings
from legato.engine.head import Head, StockBackbone
from legato.engine.runner import PromptSlice, Reservation, Runner
from legato.engine.state import DeviceState
from legato.engine.vllm.architectures import describe, model_config, read_tensors
from legato.engine.vllm.arguments import VERSION, vllm_arguments, vllm_environment
from legato.engine.vllm.memory import gpu_memory_arguments
from legato.errors import ConfigurationError
from legato.nn.device import place
from legato.nn.graphs import Graphed
from legato.nn.ladders import ladder, rung
from legato.nn.transfer import upload

if TYPE_CHECKING:
    from legato.engine.vllm.internals import VllmCore

log = logging.getLogger(__name__)


class VllmRunner(Runner):
    """Runs the backbone on vLLM.

    vLLM takes blocks as a request grows. The engine has counted them first, so vLLM never preempts.
    """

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

        self.pages, self.page_size = self._core.blocks, self._core.block_size
        self.page_bytes = self._core.block_bytes
        self.max_positions = min(length - 1, self.pages * self.page_size)
        self.max_prefill = min(max_prefill, self._core.max_step_positions)
        self.max_rows = arguments["max_num_seqs"]
        self._requests: dict[Reservation, str] = {}
        self._numbers = count()
        self.state = DeviceState(head, architecture.width, self.dtype, self.device)
        self._speak = Graphed(self._speak_pass, self.device, not settings.enforce_eager)
        self._batch_sizes = ladder(self.max_rows)
        if self._speak.enabled:
            hidden = torch.zeros(self.max_rows, architecture.width, device=self.device, dtype=self.dtype)
            for size in reversed(self._batch_sizes):
                self._speak(self.state.batch([], size), hidden[:size])

    def release(self, reservation: Reservation, written: int) -> None:
        if request := self._requests.pop(reservation, None):
            self._core.abort(request)

    def prefill(self, slices: Sequence[PromptSlice]) -> None:
        positions = {self._request(part.reservation): len(part.inputs) for part in slices}
        self._core.run(positions, torch.cat([part.inputs for part in slices]))

    def decode(self, reservations: Sequence[Reservation]) -> Tensor:
        requests, rows = [self._request(reservation) for reservation in reservations], len(reservations)
        size = rung(self._batch_sizes, rows) if self._speak.enabled else rows
        batch = upload(self.state.batch([reservation.row for reservation in reservations], size), self.device)
        embedded, *_ = self.state.read(batch)
        self._core.run(dict.fromkeys(requests, 1), embedded[:rows])
        return self._speak(batch, pad(self._core.hidden(requests), (0, 0, 0, size - rows)))[:rows]

    def shutdown(self) -> None:
        self._core.shutdown()

    def _speak_pass(self, batch: Tensor, hidden: Tensor) -> Tensor:
        _, *rest = self.state.read(batch)
        return self.state.speak(batch, hidden, *rest)

    def _request(self, reservation: Reservation) -> str:
        """Submits it when it is first needed, because a new request must be in vLLM's next step."""
        if reservation not in self._requests:
            self._requests[reservation] = str(next(self._numbers))
            self._core.add(self._requests[reservation], reservation.prefill + 1, reservation.steps)
        return self._requests[reservation]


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
