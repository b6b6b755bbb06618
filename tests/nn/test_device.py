from types import SimpleNamespace

import psutil
import pytest
import torch

from legato.contract.settings import StageSettings
from legato.errors import ConfigurationError
from legato.nn.device import CUDA_CONTEXT_BYTES, GIB, Placement, place


def settings(**keys):
    return StageSettings("any", "any", **keys)


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=80 * GIB))
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("device", "threads"), [("cpu", 2), ("cuda:0", 1)])
def test_only_a_gpu_stage_keeps_to_one_cpu_thread(two_gpus, device, threads):
    torch.set_num_threads(2)
    place(settings(device=device))
    assert torch.get_num_threads() == threads


def test_a_cpu_runs_in_float32_within_a_share_of_ram():
    placement = place(settings(dtype="bfloat16", memory_fraction=0.25))
    assert placement.dtype == torch.float32
    assert 0 < placement.ceiling_bytes <= psutil.virtual_memory().total / 4


def test_a_gpu_ceiling_leaves_out_the_context(two_gpus):
    placement = place(settings(device="cuda:1,0", memory_fraction=0.25))
    assert placement == Placement(torch.device("cuda:1"), torch.bfloat16, 20 * GIB - CUDA_CONTEXT_BYTES)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"device": "cuda:2"}, "last GPU here is cuda:1"),
        ({"device": "tpu"}, "tpu"),
        ({"dtype": "int8"}, "int8"),
    ],
)
def test_bad_settings_are_named(two_gpus, keys, message):
    with pytest.raises(ConfigurationError, match=message):
        place(settings(**keys))


@pytest.mark.parametrize(("cuda", "driver"), [("13.0", 580), ("12.8", 525), (None, 580)])
def test_without_cuda_the_error_says_what_to_do(monkeypatch, cuda, driver):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ConfigurationError, match=f"driver {driver} or newer.*--device cpu"):
        place(settings(device="cuda:0"))


def test_state_gets_what_the_weights_leave():
    module, cpu = torch.nn.Linear(10, 10, bias=False), torch.device("cpu")
    assert Placement(cpu, torch.float32, 1000).state_bytes(module, module, reserve=100) == 500
    assert Placement(cpu, torch.float32, 1000, state_cap_bytes=64).state_bytes(module) == 64
    with pytest.raises(ConfigurationError, match="gpu_memory_utilization"):
        Placement(cpu, torch.float32, 400).state_bytes(module)
