"""Starts the engine that a stage's settings name, and puts it behind the `Talker` interface."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import nn

from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, Talker, TalkRequest
from legato.engine.batching import Engine
from legato.engine.head import EmbeddedPrompt, Head, StockBackbone
from legato.engine.native.runner import NativeRunner
from legato.engine.runner import Runner
from legato.engine.slot import Job, Slot
from legato.engine.vllm.runner import VllmRunner
from legato.errors import ConfigurationError, LegatoError
from legato.nn.backbone import Backbone
from legato.nn.device import place
from legato.nn.kernels.choice import choose_kernels

_PREFILL_SLICE = {"cpu": 256, "cuda": 2048}
_REQUEST_BYTES = {"cpu": 0, "cuda": 256 << 20}
"""For what worker threads do beside the steps: preparing voices and embedding prompts."""


def start_engine(
    settings: StageSettings,
    head: Head,
    *,
    native: Callable[[], Backbone],
    stock: StockBackbone | None = None,
    max_positions: int,
    resident: Sequence[nn.Module] = (),
) -> Engine:
    """`native` loads the backbone, and is not called under vLLM, which loads `stock` for itself.

    `max_positions` is the model's own limit on a segment. `resident` lists the talker's other modules on the
    device, whose weights count against the memory ceiling.
    """
    placement = place(settings)
    kind = placement.device.type
    max_positions = min(max_positions, settings.max_model_len or max_positions)
    max_prefill = min(_PREFILL_SLICE[kind], settings.max_num_batched_tokens or _PREFILL_SLICE[kind])
    share = replace(placement, state_cap_bytes=None)  # that caps the cache alone

    def limits(*modules: nn.Module) -> dict[str, int]:
        free_bytes = share.state_bytes(*modules, *resident, reserve=_REQUEST_BYTES[kind])
        return {"max_positions": max_positions, "max_prefill": max_prefill, "free_bytes": free_bytes}

    runner: Runner
    if settings.engine == "vllm":
        if stock is None:
            raise ConfigurationError(f"{settings.pipeline} does not run on vLLM: set `engine: native`")
        choose_kernels(settings.kernels, placement.device, placement.dtype, head)
        runner = VllmRunner(stock, head, settings, **limits(head))
    elif settings.tensor_parallel_size > 1:
        raise ConfigurationError(
            "the native engine uses one device: set `tensor_parallel_size: 1`, or `engine: vllm`"
        )
    else:
        backbone = native()
        choose_kernels(settings.kernels, placement.device, placement.dtype, backbone, head)
        runner = NativeRunner(backbone, head, settings, **limits(backbone, head))
    return Engine(head, runner, max_frames=settings.sampling.get("max_tokens"))


class EngineTalker(Talker[Job, Slot]):
    """A talker that only has to turn requests into embedded prompts."""

    autoregressive = True

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.max_rows = engine.runner.max_rows

    @abstractmethod
    def embed_prompt(self, request: TalkRequest) -> EmbeddedPrompt:
        """Check, tokenise and embed a request. Runs on a worker thread."""

    @torch.inference_mode()
    def prompt(self, request: TalkRequest) -> Job:
        return self.engine.job(self.embed_prompt(request), request)

    def open(self, prompt: Job) -> Slot:
        return self.engine.open(prompt)

    def step(self, work: Sequence[tuple[Slot, int]]) -> Sequence[Spoken | LegatoError]:
        return self.engine.step(work)

    def close(self, slot: Slot) -> None:
        self.engine.close(slot)

    def memory(self) -> MemoryUse:
        return self.engine.memory()

    def shutdown(self) -> None:
        self.engine.runner.shutdown()
