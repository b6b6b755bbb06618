"""A pretend CUDA device: GPU code runs on shapes alone, and is checked and costed on the way.

Inside `pretend_cuda()`, `cuda` tensors are `meta` tensors that say they are on `cuda:0`, and `torch.cuda`
answers as an H100 would. So the code under test takes the branches that it takes on a GPU, graphs included.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.pretend.cuda_api import cuda_api
from benchmarks.pretend.device import Device, Fault, FaultKind
from benchmarks.pretend.disguise import Disguise
from benchmarks.pretend.kernels import H100_BYTES, Kernel, Totals
from benchmarks.pretend.operations import Operations

__all__ = ["H100_BYTES", "Device", "Fault", "FaultKind", "Kernel", "Totals", "pretend_cuda"]


@contextmanager
def pretend_cuda(device: Device | None = None) -> Iterator[Device]:
    """For the calling thread only. A device may be entered again."""
    device = device or Device(H100_BYTES)
    with cuda_api(device), Operations(device), Disguise(device):
        yield device
