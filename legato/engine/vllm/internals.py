"""All that touches vLLM's internals, and so all that a new version of vLLM can break.

vLLM's engine core runs in this process, one step at a time. To it, each segment is an ordinary request of
placeholder ids. Before a step its workers are handed the real inputs, and afterwards asked for the outputs.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import torch
from torch import Tensor
from vllm import EngineArgs, SamplingParams, envs
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine.core import EngineCore
from vllm.v1.executor import Executor, UniProcExecutor
from vllm.v1.request import Request

from legato.engine.vllm.streams import returning_to_this_stream, stay_on_this_stream

_WORKER_TIMEOUT_S = 60


class DirectedScheduler(Scheduler):
    """Schedules what `direct` names. Other requests keep their KV, and do not count in `max_num_seqs`."""

    running: list[Request]

    def direct(self, positions: Mapping[str, int]) -> None:
        self._directed = positions

    def schedule(self, *arguments: Any) -> SchedulerOutput:
        held = [request for request in self.running if request.request_id not in self._directed]
        self.running = [request for request in self.running if request.request_id in self._directed]
        self.max_num_scheduled_tokens = sum(self._directed.values())
        output = super().schedule(*arguments)
        self.running += held
        if output.num_scheduled_tokens != self._directed:
            raise RuntimeError(f"vLLM scheduled {output.num_scheduled_tokens}, not {self._directed}")
        return output

    def _reserve_prefill_lookahead(
        self, request: Request, num_computed_tokens: int, num_new_tokens: int
    ) -> int:
        """The scheduler's last word on how many positions a request gets."""
        return min(num_new_tokens, self._directed[request.request_id])


class WorkerExtension:
    """Mixed into each of vLLM's workers."""

    device: torch.device
    model_runner: Any
    rank: int

    def legato_feed(self, spans: Mapping[str, tuple[int, int]], inputs: Tensor) -> None:
        """`spans` says which rows of `inputs` are each request's."""
        inputs = inputs.to(self.device, non_blocking=True)
        runner = self.model_runner
        runner.get_model().inputs = lambda: torch.cat(
            [inputs[slice(*spans[request])] for request in runner.input_batch.req_ids]
        )

    def legato_take(self, requests: Sequence[str], to_host: bool) -> Tensor | None:
        if self.rank > 0:
            return None
        hidden, rows = self.model_runner.get_model().hidden, self.model_runner.input_batch.req_id_to_index
        ordered = torch.stack([hidden[rows[request]] for request in requests])
        return ordered.cpu() if to_host else ordered


def _model_folder(model_config: Mapping[str, Any]) -> Path:
    """vLLM keys its compile cache on this path, so the same configuration always gets the same one."""
    text = json.dumps(model_config, sort_keys=True)
    folder = Path(envs.VLLM_CACHE_ROOT, "legato", hashlib.sha256(text.encode()).hexdigest()[:16])
    folder.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile("w", dir=folder, delete=False) as draft:  # another replica may be reading
        draft.write(text)
    Path(draft.name).replace(folder / "config.json")
    return folder


class VllmCore:
    """vLLM's engine core, run in this process, one step at a time, on the requests that we name."""

    def __init__(self, model_config: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
        self.model_folder = _model_folder(model_config)
        config = EngineArgs(model=str(self.model_folder), **arguments).create_engine_config()
        executor = Executor.get_class(config)
        self._remote = not issubclass(executor, UniProcExecutor)
        with returning_to_this_stream():
            self._core = EngineCore(config, executor, log_stats=False)
        scheduler = self._core.scheduler
        assert isinstance(scheduler, DirectedScheduler)
        self._scheduler = scheduler
        self.max_step_positions: int = config.scheduler_config.max_num_batched_tokens
        self.block_size: int = scheduler.block_size
        self.blocks: int = scheduler.kv_cache_manager.block_pool.get_num_free_blocks()
        groups = scheduler.kv_cache_config.kv_cache_groups
        self.block_bytes: int = sum(len(g.layer_names) * g.kv_cache_spec.page_size_bytes for g in groups)

    @property
    def blocks_in_use(self) -> int:
        return self.blocks - self._scheduler.kv_cache_manager.block_pool.get_num_free_blocks()

    def add(self, request: str, prompt_positions: int, steps: int) -> None:
        """The request must be in the next `run`."""
        sampling = SamplingParams(temperature=0, max_tokens=steps, ignore_eos=True, detokenize=False)
        self._core.add_request(Request(request, [0] * prompt_positions, sampling, None))

    def abort(self, request: str) -> None:
        self._core.abort_requests([request])

    def run(self, positions: Mapping[str, int], inputs: Tensor) -> None:
        """One step over each request's next `positions`, which `inputs` [all, width] holds in turn."""
        stay_on_this_stream()
        spans, end = {}, 0
        for request, count in positions.items():
            spans[request] = (end, end + count)
            end += count
        # For another process, a copy: a pickled view carries all of its storage.
        self._call("legato_feed", spans, inputs.to("cpu", copy=True) if self._remote else inputs)
        self._scheduler.direct(positions)
        self._core.step()

    def hidden(self, requests: Sequence[str]) -> Tensor:
        """The last run's output [requests, width] at each request's last position."""
        return self._call("legato_take", requests, self._remote)

    def shutdown(self) -> None:
        self._core.shutdown()

    def _call(self, method: str, *arguments: Any) -> Any:
        return self._core.collective_rpc(method, _WORKER_TIMEOUT_S, arguments)[0]
