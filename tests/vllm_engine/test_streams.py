"""vLLM's own `current_stream()`, over stand-ins for the CUDA streams that a CPU lacks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

pytestmark = pytest.mark.vllm
DEFAULT = Mock(name="the default stream")


@pytest.fixture
def streams_used(monkeypatch):
    """Make a `VllmCore`'s engine ask for its stream, as a MoE's shared experts do, and list what it gets."""
    from vllm.utils import torch_utils

    from legato.engine.vllm import internals

    used, thread = [], threading.local()
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "Stream", Mock)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: getattr(thread, "stream", DEFAULT))
    # vLLM's CPU worker, which other tests load, puts a no-op in place of this patch.
    monkeypatch.setattr(torch.cuda, "set_stream", torch_utils._patched_set_stream)
    monkeypatch.setattr(torch_utils, "prev_set_stream", lambda stream: setattr(thread, "stream", stream))
    monkeypatch.setattr(torch_utils, "_current_stream_tls", threading.local())
    monkeypatch.setattr("vllm.platforms.current_platform", Mock(is_cuda=lambda: True))

    def step():
        used.append(torch_utils.current_stream())

    def start_engine(*_, **__):
        step()
        scheduler = Mock(internals.DirectedScheduler, block_size=16, kv_cache_manager=Mock())
        scheduler.kv_cache_config = SimpleNamespace(kv_cache_groups=[])
        return Mock(step=step, scheduler=scheduler, collective_rpc=lambda *_: [None])

    monkeypatch.setattr(internals, "EngineArgs", Mock())
    monkeypatch.setattr(internals.Executor, "get_class", lambda _: internals.UniProcExecutor)
    monkeypatch.setattr(internals, "EngineCore", start_engine)
    return used


def test_steps_run_on_the_stream_that_prompts_are_filled_on(streams_used):
    from legato.engine.vllm.internals import VllmCore

    core = VllmCore({}, {})
    assert torch.cuda.current_stream() is DEFAULT
    core.run({"a": 1}, torch.zeros(1, 4))
    with ThreadPoolExecutor(1) as model_thread:
        model_thread.submit(core.run, {"a": 1}, torch.zeros(1, 4)).result()
    at_start_up, *steps = streams_used
    assert at_start_up is not DEFAULT, "graphs cannot be captured there"
    assert steps == [DEFAULT, DEFAULT]
