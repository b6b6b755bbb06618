"""Random tensors under a checkpoint's own names, for `legato random-checkpoint`."""

import math
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import torch
from torch import Tensor

_GAINS = ("weight", "weight_g", "original0", "gamma", "alpha", "scale", "running_var")


class Layout(dict[str, tuple[int, ...]]):
    """The keys and shapes of one file, written a layer at a time."""

    def linear(self, name: str, out: int, inp: int, bias: bool = True) -> None:
        self[f"{name}.weight"] = (out, inp)
        if bias:
            self[f"{name}.bias"] = (out,)

    def conv(
        self,
        name: str,
        out: int,
        inp: int,
        kernel: int,
        bias: bool = True,
        weight_norm: Literal["legacy", "parametrized"] | None = None,
    ) -> None:
        shape, gain = (out, inp, kernel), (out, 1, 1)
        if weight_norm == "legacy":
            self[f"{name}.weight_g"], self[f"{name}.weight_v"] = gain, shape
        elif weight_norm == "parametrized":
            stem = f"{name}.parametrizations.weight"
            self[f"{stem}.original0"], self[f"{stem}.original1"] = gain, shape
        else:
            self[f"{name}.weight"] = shape
        if bias:
            self[f"{name}.bias"] = (out,)

    def norm(self, name: str, width: int, bias: bool = True) -> None:
        self[f"{name}.weight"] = (width,)
        if bias:
            self[f"{name}.bias"] = (width,)


def random_tensors(
    shapes: Mapping[str, Sequence[int]], seed: int = 0, dtype: torch.dtype = torch.float32
) -> dict[str, Tensor]:
    """Weights through which a signal neither dies nor explodes, and of which every one matters.

    Matrices keep their input's variance, gains lie near 1, and other vectors near 0. None is exactly at its
    default, so a parity test notices one that is skipped. Each depends only on `seed` and its own key.
    """
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # one draw uses one core
        tensors = pool.map(lambda key: _random_tensor(key, tuple(shapes[key]), seed).to(dtype), shapes)
        return dict(zip(shapes, tensors, strict=True))


def _random_tensor(key: str, shape: tuple[int, ...], seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(zlib.crc32(f"{seed}:{key}".encode()))
    draw = torch.randn(shape, generator=generator)
    name = key.rpartition(".")[2]
    is_vector = len(shape) < 2 or (name != "weight" and name in _GAINS)
    if not is_vector:
        return draw.div_(math.sqrt(math.prod(shape[1:])))
    return draw.mul_(0.1).exp_() if name in _GAINS else draw.mul_(0.1)
