"""Each of the pretend device's checks catches a fault planted for it, and lets the right way pass."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from benchmarks.pretend import Device, FaultKind, pretend_cuda
from legato.nn.graphs import Graphed
from legato.nn.kernels.swiglu import SiluGate
from legato.nn.transfer import upload

CUDA = torch.device("cuda", 0)


@pytest.fixture
def device():
    with pretend_cuda() as pretend, torch.inference_mode():
        yield pretend


def found(device):
    return {fault.kind for fault in device.faults}


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype, device=CUDA)


def test_tensors_pass_for_cudas(device):
    layer = torch.nn.Linear(3, 2).to(CUDA)
    made = layer(torch.ones(4, 3).cuda()).to(torch.bfloat16)
    assert (made.device, made.is_cuda, made.shape, made.dtype) == (CUDA, True, (4, 2), torch.bfloat16)
    assert made.float().cpu().numpy().tolist() == [[0, 0]] * 4
    assert torch.empty(1, device="meta").device.type == "meta"
    assert not device.faults


@pytest.mark.parametrize(
    "mix",
    [
        lambda: ones(3) + torch.ones(3),
        lambda: torch.cat([ones(3), torch.ones(3)]),
        lambda: torch.nn.Linear(3, 2)(ones(3)),
        lambda: functional.embedding(torch.tensor([0]), ones(3, 2)),
        lambda: ones(3) * torch.empty(3, device="meta"),
        lambda: SiluGate(4).triton_form(torch.ones(1, 8)),
    ],
    ids=["add", "cat", "weights left behind", "ids left behind", "weights never loaded", "triton"],
)
def test_mixed_devices(device, mix):
    ones(3) * torch.tensor(2.0)
    assert not device.faults
    mix()
    assert found(device) == {FaultKind.MIXED_DEVICES}


@pytest.mark.parametrize(
    "mix",
    [
        lambda half: functional.linear(half, ones(4, 4)),
        lambda half: functional.conv1d(half[None], ones(2, 4, 1)),
        lambda half: functional.rms_norm(half, (4,), ones(4)),
        lambda half: functional.scaled_dot_product_attention(half[None, None], *[ones(1, 1, 4, 4)] * 2),
        lambda half: ones(4, 4).index_copy_(0, torch.arange(4, device=CUDA), half),
    ],
    ids=["linear", "convolution", "norm", "attention", "cache write"],
)
def test_mixed_dtypes(device, mix):
    mix(ones(4, 4))
    assert not device.faults
    mix(ones(4, 4, dtype=torch.bfloat16))
    assert found(device) == {FaultKind.MIXED_DTYPES}


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.sum().item(),
        lambda x: bool(x.any()),
        lambda x: x.tolist(),
        lambda x: x.cpu(),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: torch.cuda.synchronize(),
    ],
    ids=["item", "if", "tolist", "cpu", "mask", "nonzero", "synchronize"],
)
def test_a_host_read_inside_a_capture(device, read):
    with device.trace() as trace:
        read(ones(3))
    assert not device.faults and trace.round_trips == 1
    Graphed(read, CUDA)(ones(3))
    assert found(device) == {FaultKind.WAIT_IN_CAPTURE}


UPLOADS = {
    "to": lambda x: torch.ones(3).to(x),
    "tensor": lambda x: torch.tensor([1, 2], device=x.device),
    "new_tensor": lambda x: x.new_tensor([1, 2]),
    "copy_": lambda x: x.copy_(torch.ones(3)),
    "list index": lambda x: x[[0, 2]],
    "array index": lambda x: x[np.array([0, 2])],
    "slice of the host": lambda x: x.__setitem__(slice(2), torch.ones(2)),
    "large and pageable": lambda x: torch.ones(1 << 15).to(x.device, non_blocking=True),
}


@pytest.mark.parametrize("send", UPLOADS.values(), ids=UPLOADS)
def test_a_host_tensor_inside_a_capture(device, send):
    Graphed(send, CUDA)(ones(3))
    assert found(device) == {FaultKind.HOST_TENSOR_IN_CAPTURE}


@pytest.mark.parametrize("send", UPLOADS.values(), ids=UPLOADS)
def test_a_blocking_upload_after_ready(device, send):
    send(ones(3))
    device.ready = True
    upload(torch.ones(1 << 15), CUDA)
    assert not device.faults
    send(ones(3))
    [fault] = device.faults
    assert fault.kind == FaultKind.BLOCKING_UPLOAD and fault.place.startswith("tests/pretend/test_checks.py:")


def test_a_capture_after_ready(device):
    graphed = Graphed(torch.sin, CUDA)
    graphed(ones(3))
    device.ready = True
    graphed(ones(3))
    assert not device.faults
    graphed(ones(4))
    assert found(device) == {FaultKind.CAPTURE_AFTER_READY}


def test_a_triton_kernel_that_compiles_after_ready(device):
    gate = SiluGate(64)
    gate.triton_form(ones(2, 128))
    device.ready = True
    gate.triton_form(ones(2, 128))
    assert not device.faults
    gate.triton_form(ones(2, 128, dtype=torch.bfloat16))
    assert found(device) == {FaultKind.COMPILE_AFTER_READY}


def test_a_graph_whose_tensor_has_moved(device):
    state = [ones(3)]
    graphed = Graphed(lambda x: x + state[0], CUDA)
    graphed(ones(3))
    graphed(ones(3))
    assert not device.faults
    state[0] = state[0].clone()
    graphed(ones(3))
    assert found(device) == {FaultKind.FREED_UNDER_GRAPH}


def test_memory_runs_out_and_a_graph_keeps_its_working_memory():
    with pretend_cuda(Device(10_000)) as device:
        for _ in range(3):
            ones(2000)
        with pytest.raises(torch.OutOfMemoryError):
            ones(2000) + 1
        graphed = Graphed(lambda x: x.expand(1000).clone().sum(), CUDA)
        graphed(ones(1))
        assert device.memory.held > 4000
        with pytest.raises(torch.OutOfMemoryError):
            ones(2000)
