"""Decides which form of each op runs: the stage key `kernels`."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean
from typing import Any

import torch
from torch import Tensor, nn

from legato.errors import ConfigurationError
from legato.nn.kernels.op import Draw, Op
from legato.nn.timing import replay_seconds

logger = logging.getLogger(__name__)

_ROUNDINGS = 4
_TF32_ERROR = 2e-3

Timer = Callable[[Callable[[], object], torch.device], float]


def choose_kernels(mode: str, device: torch.device, dtype: torch.dtype, *modules: nn.Module) -> None:
    """Set the form of every op in `modules`, which are loaded and compute in `dtype`.

    `auto` is PyTorch on a CPU. On a GPU it is Triton, for each op that passes its trial there.
    """
    if mode not in ("auto", "triton", "torch"):
        raise ConfigurationError(f"unknown kernels '{mode}'; choose from auto, triton, torch")
    if mode == "triton" and find_spec("triton") is None:
        raise ConfigurationError("`kernels: triton` needs the triton package: install it, or set `auto`")
    alike: defaultdict[str, list[Op]] = defaultdict(list)
    for op in nn.ModuleList(modules).modules():
        if isinstance(op, Op):
            alike[repr(op)].append(op)

    for name, ops in alike.items():
        uses_triton = mode == "triton" or (mode == "auto" and device.type != "cpu")
        if mode == "auto" and device.type == "cuda" and (fault := trial(ops[0], device, dtype)):
            logger.warning("%s runs in PyTorch, because its Triton kernel %s", name, fault)
            uses_triton = False
        for op in ops:
            op.uses_triton = uses_triton


@torch.inference_mode()
def trial(op: Op, device: torch.device, dtype: torch.dtype, timer: Timer = replay_seconds) -> str | None:
    """What is wrong with the op's Triton form on this device, if anything."""
    tolerance = max(_ROUNDINGS * torch.finfo(dtype).eps, _TF32_ERROR)
    ratios = []
    for ours, theirs in zip(op.examples(Draw(device, dtype)), op.examples(Draw(device, dtype)), strict=True):
        try:
            result = op.triton_form(*ours)
        except Exception as error:  # Triton and its compilers have no common base for theirs
            return f"does not run: {type(error).__name__}: {error}"
        difference = disagreement((result, ours), (op.torch_form(*theirs), theirs))
        if difference > tolerance:
            return f"disagrees with PyTorch, by {difference:.2g} of the largest value"
        triton_s = timer(partial(op.triton_form, *ours), device)
        ratios.append(triton_s / timer(partial(op.torch_form, *theirs), device))
    ratio = geometric_mean(ratios)
    return f"takes {ratio:.2f} times as long" if ratio > 1 else None


def disagreement(ours: Any, reference: Any) -> float:
    """The largest error in any of the tensors, over that tensor's largest value. Integers must be equal."""
    worst = 0.0
    for got, wanted in zip(_tensors(ours), _tensors(reference), strict=True):
        if got.shape != wanted.shape:
            return torch.inf
        differs = (got != wanted) & ~(got.isnan() & wanted.isnan())
        if not differs.any():
            continue
        error = (got[differs].double() - wanted[differs].double()).abs().max()
        if not wanted.is_floating_point() or not error.isfinite():
            return torch.inf
        worst = max(worst, float(error / wanted[wanted.isfinite()].abs().max()))
    return worst


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif is_dataclass(value):
        yield from _tensors([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _tensors(part)
