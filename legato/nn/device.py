"""Where a stage's model runs, in what precision, and within how much memory."""

from dataclasses import dataclass
from itertools import chain

import torch
from torch import nn

from legato.contract.settings import StageSettings
from legato.cpu.limits import usable_memory
from legato.errors import ConfigurationError

GIB = 2**30
# The driver's and cuBLAS's own share of each process. Torch cannot see it, and on a shared GPU it cannot be
# told from the neighbours' memory, so it is an allowance.
CUDA_CONTEXT_BYTES = 600 * 2**20

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_DRIVERS = {"12": 525, "13": 580}
"""The oldest Linux driver for each major version of CUDA."""


@dataclass(frozen=True)
class Placement:
    """A stage's device, dtype and memory limit, resolved from its settings."""

    device: torch.device
    dtype: torch.dtype
    ceiling_bytes: int
    """For weights and state together."""
    state_cap_bytes: int | None = None
    """The deploy file's own limit on state, if it sets one."""

    def state_bytes(self, *modules: nn.Module, reserve: int = 0) -> int:
        """What per-segment state may grow to, beside these weights and `reserve` bytes of working memory."""
        fixed = weight_bytes(*modules) + reserve
        left = self.ceiling_bytes - fixed
        if left <= 0:
            raise ConfigurationError(
                f"this stage needs {fixed / GIB:.1f} GiB before any request, but may use only "
                f"{max(self.ceiling_bytes, 0) / GIB:.1f} GiB of {self.device}: raise gpu_memory_utilization"
            )
        return left if self.state_cap_bytes is None else min(left, self.state_cap_bytes)


def place(settings: StageSettings, default_dtype: torch.dtype = torch.bfloat16) -> Placement:
    """Resolve a stage's settings, and make its GPU the current one. Of several GPUs, this is the first."""
    if settings.dtype is not None and settings.dtype not in _DTYPES:
        raise ConfigurationError(f"unknown dtype '{settings.dtype}'; choose from {', '.join(_DTYPES)}")
    if settings.device == "cpu":
        ceiling = int(usable_memory() * settings.memory_fraction)
        return Placement(torch.device("cpu"), torch.float32, ceiling, settings.kv_cache_memory_bytes)

    device = _cuda_device(settings.device)
    torch.cuda.set_device(device)
    # The host only copies small tensors. PyTorch shares a copy of over 32,768 values among a thread for each
    # core, and those threads then spin for milliseconds.
    torch.set_num_threads(1)
    # cuDNN plans its attention anew for every shape, which takes longer than many steps.
    torch.backends.cuda.enable_cudnn_sdp(False)
    dtype = default_dtype if settings.dtype is None else _DTYPES[settings.dtype]
    if dtype == torch.bfloat16 and not torch.cuda.is_bf16_supported(including_emulation=False):
        raise ConfigurationError(f"{device} has no bfloat16: set the stage's dtype to float32 or float16")
    total = torch.cuda.get_device_properties(device).total_memory
    ceiling = int(total * settings.memory_fraction) - CUDA_CONTEXT_BYTES
    return Placement(device, dtype, ceiling, settings.kv_cache_memory_bytes)


def weight_bytes(*modules: nn.Module) -> int:
    tensors = {id(t): t for module in modules for t in chain(module.parameters(), module.buffers())}
    return sum(tensor.nbytes for tensor in tensors.values())


def _cuda_device(name: str) -> torch.device:
    kind, _, indices = name.partition(":")
    first = indices.partition(",")[0] or "0"
    if kind != "cuda" or not first.isdecimal():
        raise ConfigurationError(f"unknown device '{name}'; use cpu or cuda:N")
    if not torch.cuda.is_available():
        raise ConfigurationError(
            f"this stage is placed on {name}, but PyTorch {torch.__version__} finds no CUDA device here. "
            f"{_cuda_requirement()} To run on the CPU, add --device cpu"
        )
    if int(first) >= (count := torch.cuda.device_count()):
        raise ConfigurationError(f"this stage is placed on {name}, but the last GPU here is cuda:{count - 1}")
    return torch.device("cuda", int(first))


def _cuda_requirement() -> str:
    """Under a driver that is too old for its CUDA, PyTorch finds no device although the machine has one."""
    if torch.version.cuda is None:
        return f"This build has no CUDA. Those for CUDA 13 need NVIDIA driver {_DRIVERS['13']} or newer."
    driver = _DRIVERS.get(torch.version.cuda.partition(".")[0])
    needed = f"NVIDIA driver {driver} or newer" if driver else "an NVIDIA driver that supports it"
    return f"It was built for CUDA {torch.version.cuda}, which needs {needed}: nvidia-smi shows yours."
