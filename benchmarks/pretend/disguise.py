"""Makes tensors on the pretend device look like CUDA's to Python, and handles copies to and from the host.

This has to happen above the dispatcher: a build without CUDA refuses `cuda` before dispatching, and on `meta`
PyTorch skips an upload without a trace.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from benchmarks.pretend.device import CUDA, Device
from benchmarks.pretend.memory import block_of, is_pinned, pin
from benchmarks.pretend.repeats import Repeats
from benchmarks.pretend.triton_launches import launch_triton
from legato.nn.kernels.launch import LAUNCH

_META = torch.device("meta")
_PROPERTIES = {Tensor.device.__get__: CUDA, Tensor.is_cuda.__get__: True, Tensor.is_meta.__get__: False}
_METADATA = {
    *(getattr(Tensor, name).__get__ for name in ("shape", "dtype", "nbytes", "itemsize", "ndim", "is_cpu")),
    *(Tensor.stride, Tensor.size, Tensor.numel, Tensor.dim, Tensor.__len__, Tensor.is_contiguous),
}
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray)


class Disguise(TorchFunctionMode):
    """Makes `meta` tensors pass for CUDA ones."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device
        self._repeats = Repeats(device)
        self._handlers: dict[object, Callable[..., Any]] = {
            Tensor.to: self._to,
            Tensor.type_as: self._to,
            Tensor.cuda: lambda tensor, *_, **named: self._to(tensor, CUDA, **named),
            Tensor.cpu: lambda tensor: self._to(tensor, "cpu") if _on_device(tensor) else tensor,
            Tensor.new_tensor: self._new_tensor,
            Tensor.tolist: lambda tensor: self._to(tensor, "cpu").tolist(),
            Tensor.pin_memory: lambda tensor: tensor if is_pinned(tensor) else pin(tensor.clone()),
            Tensor.is_pinned: is_pinned,
            Tensor.__getitem__: self._get_item,
            Tensor.__setitem__: lambda tensor, index, to: tensor.__setitem__(self._index(tensor, index), to),
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _METADATA:
            return func(*args, **kwargs or {})
        if func is LAUNCH:
            return launch_triton(self._device, args)
        if func in _PROPERTIES:
            return _PROPERTIES[func] if _on_device(args[0]) else func(*args)
        if handler := self._handlers.get(func):
            return handler(*args, **kwargs or {})
        if not kwargs:
            return self._repeats.call(func, args, {})
        if kwargs.get("pin_memory"):
            return pin(func(*args, **{**kwargs, "pin_memory": False}))
        if func is torch._C._nn._parse_to or not _is_cuda(kwargs.get("device")):
            return self._repeats.call(func, args, kwargs)
        if func in _FROM_DATA:
            return self._to(func(*args, **{**kwargs, "device": None}), CUDA)
        return self._placed(func, *args, **kwargs)

    def _placed(self, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._device.placing = True
        try:
            return func(*args, **{**kwargs, "device": _META})
        finally:
            self._device.placing = False

    def _to(self, tensor: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Tensor:
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], Tensor) and _on_device(args[0]):
            device = CUDA
        options = {"dtype": dtype or tensor.dtype, "memory_format": layout or torch.preserve_format}
        if _is_cuda(device) and not _on_device(tensor):
            return self._placed(torch.empty_like, tensor, **options).copy_(tensor, non_blocking)
        if _on_device(tensor) and device is not None and device.type == "cpu":
            host = torch.empty_like(tensor, device=device, **options)
            return (pin(host) if non_blocking else host).copy_(tensor, non_blocking)
        options |= {"device": None if _is_cuda(device) else device, "copy": copy}
        return self._repeats.call(Tensor.to, (tensor,), options)

    def _new_tensor(self, tensor: Tensor, data: Any, dtype: torch.dtype | None = None) -> Tensor:
        made = torch.tensor(data, dtype=dtype or tensor.dtype)
        return self._to(made, CUDA if _on_device(tensor) else tensor.device)

    def _get_item(self, tensor: Tensor, index: Any) -> Tensor:
        return self._repeats.call(Tensor.__getitem__, (tensor, self._index(tensor, index)), {})

    def _index(self, tensor: Tensor, index: Any) -> Any:
        """CUDA uploads an index that is on the host, and waits while it does."""
        if isinstance(index, tuple):
            return tuple(self._index(tensor, part) for part in index)
        on_host = isinstance(index, list | np.ndarray) or (isinstance(index, Tensor) and index.is_cpu)
        if not on_host or not _on_device(tensor) or not np.ndim(index):
            return index
        index = torch.as_tensor(index)
        return self._to(index.long() if index.is_floating_point() else index, CUDA)  # `[]` comes as floats


def _on_device(tensor: Tensor) -> bool:
    return tensor.is_meta and block_of(tensor) is not None


def _is_cuda(device: torch.device | str | None) -> bool:
    return device is not None and torch.device(device).type == "cuda"
