"""Runs each operation on shapes, holds it to CUDA's rules, and queues the kernels that it stands for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from benchmarks.pretend.device import Device, FaultKind, Step
from benchmarks.pretend.kernels import ATTENTION, PRODUCTS, Kernel, kernels_of
from benchmarks.pretend.memory import block_of, is_pinned, is_remembered, values_of

_CPU, _META = torch.device("cpu"), torch.device("meta")
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_ONE_DTYPE = {
    *PRODUCTS,
    *("native_layer_norm", "native_group_norm", "rms_norm", "lerp", "lerp_", "dot", "mv"),
    *("index_copy", "index_copy_", "index_put", "index_put_", "index_add", "index_add_"),
    *("scatter", "scatter_", "scatter_add", "scatter_add_", "masked_scatter", "masked_scatter_"),
}
"""CUDA refuses these on mixed floats or, for `rms_norm`, leaves its fused kernel. `meta` lets many pass."""
_NEEDS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def _attention(q: Tensor, k: Tensor, v: Tensor, *_: Any, **__: Any) -> Tensor:
    rows, heads, n, _size = q.shape
    return q.new_empty(rows, n, heads, v.shape[-1]).transpose(1, 2)


def _convolution(signal: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    result = torch.ops.aten.convolution.default(signal, weight, *rest)
    keeps = result.dim() == 4 and torch.channels_last in map(suggest_memory_format, (signal, weight))
    return torch.empty_like(result, memory_format=torch.channels_last) if keeps else result


def _lstm(x: Tensor, state: Sequence[Tensor], *_: Any) -> tuple[Tensor, ...]:
    """Of one layer. cuDNN takes a kernel or two for each step, which are not counted."""
    directions, _rows, size = state[0].shape
    return x.new_empty(*x.shape[:2], directions * size), *map(torch.empty_like, state)


_FUSED = {
    "lstm": _lstm,
    "convolution": _convolution,
    ATTENTION: _attention,
    "rms_norm": lambda x, *_, **__: x.new_empty(x.shape),
    "_grouped_mm": lambda tokens, experts, *_, **__: tokens.new_empty(len(tokens), experts.shape[-1]),
}
"""One kernel each on CUDA, with the result's layout there. `meta` takes them apart, or has another."""


@dataclass(frozen=True)
class _Kind:
    name: str
    composite: bool
    view: bool
    in_place: bool
    needs_values: bool


@cache
def _kind(op: Any) -> _Kind:
    name = op.overloadpacket.__name__
    return _Kind(
        name,
        composite=name not in _FUSED
        and torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE),
        view=op.is_view or name == "_unsafe_view" or torch.Tag.inplace_view in op.tags,
        in_place=op._schema.is_mutable,
        needs_values=name not in _INDEXING and bool(_NEEDS_VALUES & set(op.tags)),
    )


class Operations(TorchDispatchMode):
    """Sees every PyTorch operation, and reports it to the pretend device."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device
        self._depth = 0
        """Of composite operations. What one makes "on its input's device" belongs on ours."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing here is compiled, and the guard against it doubles the cost of a call

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kind, kwargs, device = _kind(op), kwargs or {}, self._device
        if kind.view and not kind.composite:
            return op(*args, **kwargs)
        tensors = list(_tensors((*args, *kwargs.values())))
        inputs = [tensor for tensor in tensors if tensor.is_meta and block_of(tensor)]
        if not inputs and not device.placing and not (self._depth and kwargs.get("device") == _META):
            return _on_host(op, tensors, args, kwargs)
        if kwargs.get("device") == _CPU and kind.name != "_to_copy" and not kind.composite:
            return op(*args, **kwargs)  # it takes only a shape from the device's tensor
        if kind.composite or (kind.name == ATTENTION and args[0].dim() != 4):  # CUDA fuses no other
            return self._take_apart(op, args, kwargs)

        device.use(map(block_of, inputs))
        if kind.name == "copy_" and len(inputs) == 1:
            return self._transfer(*args, **kwargs)
        if kind.name == "_to_copy" and kwargs.get("device") == _CPU:
            host = torch.empty(args[0].shape, dtype=kwargs.get("dtype", args[0].dtype), device=_CPU)
            return self._transfer(host, args[0])
        if self._mixes_devices(kind.name, tensors, inputs):
            args, kwargs = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
        if kind.needs_values or (kind.name in _INDEXING and _has_mask(args)):
            return self._read(op, args, kwargs)
        if kind.name in _ONE_DTYPE and len(dtypes := {t.dtype for t in tensors if t.is_floating_point()}) > 1:
            device.fault(FaultKind.MIXED_DTYPES, f"{kind.name} of {', '.join(sorted(map(str, dtypes)))}")
            args = tree_map_only(Tensor, lambda t: t.to(tensors[0].dtype) if t.dtype in dtypes else t, args)

        result = _FUSED.get(kind.name, op)(*args, **kwargs)
        self._place(result)
        device.launch(kernels := kernels_of(kind.name, args, inputs, list(_tensors([result]))))
        if kernels and isinstance(result, Tensor) and all(map(is_remembered, (result, *inputs))):
            self._compute(op, result, args, kwargs)
        return result

    def _take_apart(self, op: Any, args: Any, kwargs: Any) -> Any:
        self._depth += 1
        try:
            with self:
                return op._op_dk(_COMPOSITE, *args, **kwargs)
        finally:
            self._depth -= 1

    def _mixes_devices(self, name: str, tensors: Sequence[Tensor], inputs: Sequence[Tensor]) -> bool:
        if len(tensors) == len(inputs) or self._device.placing:
            return False
        # A host tensor without dimensions is passed as a number, and `cat` skips an empty one.
        strays = [t for t in tensors if not block_of(t) and t.dim() and t.shape != (0,)]
        if strays:
            self._device.fault(FaultKind.MIXED_DEVICES, f"{name} of a tensor on {strays[0].device}")
        return bool(strays)

    def _place(self, result: Any) -> None:
        for tensor in _tensors([result]):
            if tensor.is_meta:
                self._device.place(tensor)

    def _compute(self, op: Any, result: Tensor, args: Any, kwargs: Any) -> None:
        args, kwargs = tree_map_only(Tensor, lambda t: values_of(t) if t.is_meta else t, (args, kwargs))
        if "device" in kwargs:
            kwargs = {**kwargs, "device": _CPU}
        self._device.enqueue(_storing(values_of(result), lambda: op(*args, **kwargs)))

    def _transfer(self, target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
        device = self._device
        if block_of(target):
            device.upload(source, non_blocking)
            if is_remembered(target) and source.is_cpu:
                device.enqueue(_storing(values_of(target), lambda: source))
        else:
            if not (non_blocking and is_pinned(target)):
                device.wait(f"a copy of {list(source.shape)} to the host")
            values = _readable(source)
            device.enqueue(_storing(target, lambda: values))
        return target

    def _read(self, op: Any, args: Any, kwargs: Any) -> Any:
        """An operation whose result, or its shape, depends on values."""
        self._device.wait(str(op))
        host_args, kwargs = tree_map_only(Tensor, _readable, (args, kwargs))
        if _kind(op).in_place:
            return args[0]
        result = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), op(*host_args, **kwargs))
        self._place(result)
        return result


def _on_host(op: Any, tensors: Sequence[Tensor], args: Any, kwargs: Any) -> Any:
    """A checkpoint's large tensors may be shapes alone, and then so is whatever is made from them."""
    if len({tensor.device for tensor in tensors}) > 1:
        args, kwargs = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
    return op(*args, **kwargs)


def _storing(target: Tensor, values: Callable[[], Tensor]) -> Step:
    def step() -> Sequence[Kernel]:
        target.copy_(values())
        return ()

    return step


def _readable(tensor: Tensor) -> Tensor:
    if tensor.is_cpu:
        return tensor
    if is_remembered(tensor) and block_of(tensor):
        return values_of(tensor)
    return torch.zeros((), dtype=tensor.dtype, device="cpu").expand(tensor.shape)


def _has_mask(args: Any) -> bool:
    """Indexing by a mask counts it on the host. Writing one number through one mask is a plain fill."""
    masks = [index for index in args[1] if index is not None and index.dtype == torch.bool]
    return bool(masks) and not (len(args) > 2 and len(args[1]) == 1 and args[2].numel() == 1)


def _tensors(values: Sequence[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
