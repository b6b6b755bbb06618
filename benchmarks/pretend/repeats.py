"""Remembers what each call did, because a model makes the same few calls thousands of times.

A trip through the dispatcher to Python, where PyTorch also works most shapes out, takes ten times as long.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from benchmarks.pretend.device import Device
from benchmarks.pretend.kernels import Kernel, tf32_switches
from benchmarks.pretend.memory import Block, block_of

_PLAIN = (int, float, bool, str, type(None), type(...), torch.dtype, torch.device, torch.memory_format)


@dataclass(frozen=True)
class _Outcome:
    kernels: Sequence[Kernel]
    fresh: tuple[torch.Size, tuple[int, ...], torch.dtype] | None
    """The result, if it is a new tensor. Otherwise the call only takes a view, or works in place."""
    tf32: tuple[str, str] | None = None
    """The switches that a product in float32 was costed under."""


class _UnusualError(Exception):
    """The call has an argument that is neither on the device nor a plain value."""


class Repeats:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._outcomes: dict[object, _Outcome | None] = {}

    def call(self, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        device, blocks = self._device, list[Block]()
        try:
            key = (func, _signature(args, blocks), *kwargs, _signature(tuple(kwargs.values()), blocks))
        except _UnusualError:
            return func(*args, **kwargs)
        if not blocks:
            return func(*args, **kwargs)
        outcome = self._outcomes.get(key)
        if outcome is None or (outcome.tf32 and outcome.tf32 != tf32_switches()):
            with device.watch() as seen:
                result = func(*args, **kwargs)
            self._outcomes[key] = None if seen.unique else _outcome(result, args, blocks, seen.kernels)
            return result

        if not outcome.kernels and not outcome.fresh:
            with torch._C._DisableTorchDispatch():
                return func(*args, **kwargs)
        device.use(blocks)
        device.launch(outcome.kernels)
        if not outcome.fresh:
            return args[0]
        shape, stride, dtype = outcome.fresh
        with torch._C._DisableTorchDispatch():
            result = torch.empty_strided(shape, stride, dtype=dtype, device="meta")
        device.place(result)
        return result


def _outcome(result: Any, args: Sequence[Any], inputs: list[Block], kernels: list[Kernel]) -> _Outcome | None:
    if isinstance(result, Tensor) and block_of(result) not in inputs:
        is_whole = block_of(result) and result.untyped_storage().nbytes() == result.nbytes
        tf32 = tf32_switches() if result.dtype == torch.float32 and any(k.flops for k in kernels) else None
        return _Outcome(kernels, (result.shape, result.stride(), result.dtype), tf32) if is_whole else None
    if kernels:
        return _Outcome(kernels, None) if args and result is args[0] else None
    return _Outcome((), None)


def _signature(values: Sequence[Any], blocks: list[Block]) -> tuple[object, ...]:
    parts: list[object] = []
    for value in values:
        if isinstance(value, Tensor):
            if not value.is_meta or (block := block_of(value)) is None:
                raise _UnusualError
            blocks.append(block)
            parts.append((value.shape, value.stride(), value.dtype))
        elif isinstance(value, _PLAIN):
            parts += (type(value), value)
        elif isinstance(value, list | tuple):
            parts.append((type(value), _signature(value, blocks)))
        elif isinstance(value, slice):
            parts.append(_signature((value.start, value.stop, value.step), blocks))
        else:
            raise _UnusualError
    return tuple(parts)
