"""Triton kernels on the pretend device: each costs what it declares."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from benchmarks.pretend.device import Device, FaultKind
from benchmarks.pretend.kernels import ATTENTION, Kernel, rate
from benchmarks.pretend.memory import block_of, values_of
from legato.nn.kernels.launch import Launch

_ALIGNMENT = 16
_PARAMETERS: dict[str, dict[str, Any]] = {}


def launch_triton(device: Device, flat: Sequence[Any]) -> None:
    call = Launch.of(*flat)
    blocks = [block_of(value) for value in call.arguments.values() if isinstance(value, Tensor)]
    if not all(blocks):
        device.fault(FaultKind.MIXED_DEVICES, f"{call.kernel} of a tensor on the host")
        return
    device.use(blocks)
    if (variant := _specialisation(call)) not in device.compiled:
        device.compiled.add(variant)
        if device.ready:
            device.fault(FaultKind.COMPILE_AFTER_READY, call.kernel)

    name, cost = call.kernel.partition(".")[2], call.cost
    floats = (v for v in call.arguments.values() if isinstance(v, Tensor) and v.is_floating_point())
    flops_per_s = rate(ATTENTION, next((tensor.dtype for tensor in floats), torch.float32))

    def kernels(keys: float | None = None) -> Sequence[Kernel]:
        whole = cost.at(keys)
        return (Kernel(name, whole.bytes, whole.dot_flops, flops_per_s),)

    if cost.max_keys:
        with torch._C._DisableTorchDispatch():
            lengths = values_of(call.arguments["lengths"]).numpy()
        device.enqueue(lambda: kernels(lengths.mean()))
    else:
        device.launch(kernels())


def _read_parameters(call: Launch) -> dict[str, Any]:
    return _PARAMETERS.setdefault(call.kernel, {each.name: each for each in call.function.params})


def _specialisation(call: Launch) -> tuple[object, ...]:
    """What Triton compiles a kernel anew for: constants, dtypes, alignment, and integers that are 1."""
    parameters = _PARAMETERS.get(call.kernel) or _read_parameters(call)
    key: list[object] = [call.kernel]
    for name, value in call.arguments.items():
        parameter = parameters.get(name)
        if parameter is None or parameter.is_constexpr or value is None:
            key.append(value)
        elif isinstance(value, Tensor):
            aligned = value.storage_offset() * value.itemsize % _ALIGNMENT == 0
            key += (value.dtype, aligned or parameter.do_not_specialize_on_alignment)
        elif type(value) is int and not parameter.do_not_specialize:
            key += (value == 1, value % _ALIGNMENT == 0 or parameter.do_not_specialize_on_alignment)
    return tuple(key)
