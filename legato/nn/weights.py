"""Strict loading: checkpoint tensors into modules that were built on the meta device.

Differences between a checkpoint and our modules (names, weight norm, fused matrices) are settled here,
once. Everything also runs on shapes alone, which is how tests hold a loader to a full-size key list.
"""

from __future__ import annotations

import pickle
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from legato.errors import ConfigurationError
from legato.nn.checkpoint import read_json

Module = TypeVar("Module", bound=nn.Module)

# What stands in for `weight`, as gain and direction, under each of torch's two weight norms.
_WEIGHT_NORMS = (
    ("weight_g", "weight_v"),
    ("parametrizations.weight.original0", "parametrizations.weight.original1"),
)


class Weights:
    """A file's tensors, memory-mapped, with a record of which have been accounted for."""

    def __init__(self, name: str, tensors: Mapping[str, Tensor]) -> None:
        self.name = name
        self._tensors = tensors
        self._stored_as = {key: key for key in tensors}
        self._explained: set[str] = set()
        self._prefix = ""

    @staticmethod
    def open(path: Path) -> Weights:
        """Read a safetensors file, a folder of them, or a pickle. No code in a pickle is run."""
        try:
            return Weights(str(path), _read(path))
        except pickle.UnpicklingError as error:
            raise ConfigurationError(f"{path} is damaged, or holds objects other than tensors") from error
        except (OSError, EOFError, RuntimeError, KeyError, IndexError, SafetensorError) as error:
            raise ConfigurationError(f"cannot read {path}: {error}") from error

    @staticmethod
    def of_shapes(name: str, shapes: Mapping[str, Sequence[int]]) -> Weights:
        return Weights(name, {key: torch.empty(tuple(shape), device="meta") for key, shape in shapes.items()})

    def under(self, prefix: str) -> Weights:
        """The keys that start with `prefix`, without it."""
        keys = {k.removeprefix(prefix): v for k, v in self._stored_as.items() if k.startswith(prefix)}
        return self._view(keys, self._prefix + prefix)

    def without_prefix(self, *prefixes: str) -> Weights:
        """Every key, less each of these wrappers (in turn) where it has one."""
        keys = self._stored_as
        for prefix in prefixes:
            keys = {key.removeprefix(prefix): stored for key, stored in keys.items()}
        return self._view(keys, self._prefix)

    def keys(self) -> list[str]:
        return list(self._stored_as)

    def __contains__(self, key: str) -> bool:
        return key in self._stored_as or self._weight_norm(key) is not None

    def shape(self, key: str) -> tuple[int, ...]:
        parts = self._weight_norm(key)
        return tuple(self._tensors[self._stored_key(parts[1] if parts else key)].shape)

    def take(self, key: str, shape: Sequence[int] | None = None) -> Tensor:
        """The tensor under `key`. A weight stored as gain and direction comes back as their product."""
        if parts := self._weight_norm(key):
            direction = self.take(parts[1], shape).float()
            gain = self.take(parts[0], (len(direction),) + (1,) * (direction.dim() - 1)).float()
            return direction * (gain / direction.flatten(1).norm(dim=1).view_as(gain))
        stored = self._stored_key(key)
        tensor = self._tensors[stored]
        if shape is not None and tuple(tensor.shape) != tuple(shape):
            raise ConfigurationError(
                f"{self.name}: the tensor '{stored}' has shape {list(tensor.shape)}, not {list(shape)}"
            )
        self._explained.add(stored)
        return tensor

    def ignore(self, *patterns: str) -> None:
        """Mark the keys that match these globs as knowingly unused."""
        self._explained.update(
            stored for key, stored in self._stored_as.items() if any(fnmatchcase(key, p) for p in patterns)
        )

    def unexplained(self) -> list[str]:
        """Keys that were neither taken nor ignored, through this view or any other of the same file."""
        return [stored for stored in self._stored_as.values() if stored not in self._explained]

    def _view(self, keys: dict[str, str], prefix: str) -> Weights:
        view = Weights(self.name, {})
        view._tensors, view._explained = self._tensors, self._explained
        view._stored_as, view._prefix = keys, prefix
        return view

    def _stored_key(self, key: str) -> str:
        if key not in self._stored_as:
            raise ConfigurationError(f"{self.name}: the tensor '{self._prefix}{key}' is missing")
        return self._stored_as[key]

    def _weight_norm(self, key: str) -> tuple[str, str] | None:
        if key.endswith("weight") and key not in self._stored_as:
            stem = key.removesuffix("weight")
            for gain, direction in _WEIGHT_NORMS:
                if stem + gain in self._stored_as or stem + direction in self._stored_as:
                    return stem + gain, stem + direction
        return None


class _NoRandomFill(TorchFunctionMode):
    """A normal fill of a meta tensor does nothing but import torch's compiler, which takes over a second."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.init.normal_ and kwargs["tensor"].is_meta:
            return kwargs["tensor"]
        return func(*args, **(kwargs or {}))


@contextmanager
def blank_weights() -> Iterator[None]:
    """Modules that are built inside have shapes but no memory, until `load_module` fills them."""
    with torch.device("meta"), _NoRandomFill():
        yield


def load_module(
    module: Module,
    weights: Weights,
    *,
    device: torch.device | str,
    dtype: torch.dtype,
    renames: Sequence[tuple[str, str]] = (),
    fused: Mapping[str, Sequence[str]] | None = None,
    derived: Mapping[str, Callable[[], Tensor]] | None = None,
) -> Module:
    """Fill every parameter and persistent buffer of `module`, one at a time, or fail by name.

    `renames` are regular expressions and replacements, applied in turn to our key to give the checkpoint's.
    `fused` maps one dotted part of the result to the parts whose tensors are joined along dimension 0.
    `derived` computes the tensors, by our key, that need anything more.
    Buffers that the module computes for itself are moved to `device` and keep their dtype.
    """
    state = {}
    for key, blank in module.state_dict().items():
        if derived and key in derived:
            sources, parts = [key], [derived[key]()]
        else:
            sources = _sources(key, renames, fused or {})
            parts = [weights.take(source, blank.shape if len(sources) == 1 else None) for source in sources]
        if not _join_to(parts, blank.shape):
            found = ", ".join(f"'{s}' {list(p.shape)}" for s, p in zip(sources, parts, strict=True))
            raise ConfigurationError(f"{weights.name}: {found} cannot make a tensor of {list(blank.shape)}")
        tensor = parts[0] if len(parts) == 1 else torch.cat(parts)
        state[key] = tensor.to(device, dtype if blank.is_floating_point() else blank.dtype).contiguous()
    module.load_state_dict(state, assign=True)
    return module.to(device).eval().requires_grad_(False)


def _sources(key: str, renames: Sequence[tuple[str, str]], fused: Mapping[str, Sequence[str]]) -> list[str]:
    for pattern, replacement in renames:
        key = re.sub(pattern, replacement, key)
    dotted = f".{key}."
    for whole, parts in fused.items():
        if f".{whole}." in dotted:
            return [dotted.replace(f".{whole}.", f".{part}.")[1:-1] for part in parts]
    return [key]


def _join_to(parts: Sequence[Tensor], shape: torch.Size) -> bool:
    if len(parts) == 1:
        return parts[0].shape == shape
    alike = all(part.dim() == len(shape) and part.shape[1:] == shape[1:] for part in parts)
    return alike and sum(len(part) for part in parts) == shape[0]


def _read(path: Path) -> dict[str, Tensor]:
    if path.is_dir():
        return {key: tensor for shard in _shards(path) for key, tensor in _read(shard).items()}
    if path.suffix == ".safetensors":
        return load_file(path)
    # Pickles from before torch 1.6 are not archives, and cannot be mapped.
    content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    return dict(_flatten(content, ""))


def _shards(folder: Path) -> list[Path]:
    index = folder / "model.safetensors.index.json"
    if index.exists():
        return [folder / name for name in sorted(set(read_json(index)["weight_map"].values()))]
    if shards := sorted(folder.glob("*.safetensors")):
        return shards
    raise ConfigurationError(f"{folder} holds no safetensors file")


def _flatten(content: Any, key: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield key, content.detach()
    elif isinstance(content, Mapping):
        for name, value in content.items():
            yield from _flatten(value, f"{key}/{name}" if key else str(name))
