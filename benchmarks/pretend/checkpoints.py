"""Full-size checkpoints whose large tensors are shapes alone: a few megabytes, written in seconds."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from benchmarks.pretend import pretend_cuda
from legato.contract.pipeline import Pipeline, resolve
from legato.deploy.plan import Plan, StagePlan
from legato.nn import weights
from legato.synthetic import random_weights

_MOST_REAL_ELEMENTS = 1 << 17
"""Loaders read some small tensors on the host."""


@contextmanager
def hollow_checkpoint(pipeline: Pipeline) -> Iterator[Path]:
    """Only the pretend device can load it, and only within the block."""
    assert pipeline.random_checkpoint is not None
    write, draw = resolve(pipeline.random_checkpoint), random_weights._random_tensor

    def hollow(key: str, shape: tuple[int, ...], *rest: Any) -> Tensor:
        blank = torch.empty(shape, device="meta")
        return blank if blank.numel() > _MOST_REAL_ELEMENTS else draw(key, shape, *rest)

    def save_file(tensors: dict[str, Tensor], path: Path, *_: Any, **__: Any) -> None:
        torch.save(tensors, path)  # safetensors has no form for a tensor without data

    def load_file(path: Path) -> dict[str, Tensor]:
        with path.open("rb") as file:
            return torch.load(file, weights_only=True)

    with TemporaryDirectory() as folder, patch.object(weights, "load_file", load_file):
        with (
            patch.object(random_weights, "_random_tensor", hollow),
            patch.object(sys.modules[write.__module__], "save_file", save_file, create=True),
            pretend_cuda(),
        ):
            write(Path(folder), True)
        yield Path(folder)


def on_checkpoint(plan: Plan, folder: Path, kernels: str) -> Plan:
    """Both stages on this checkpoint, with the native engine and these kernels."""

    def moved(stage: StagePlan) -> StagePlan:
        # transformers loads IndexTTS2's optional reader of emotions, and only from real weights.
        options = {**stage.settings.options, "emo_text_model": False}
        changes = {"model": str(folder), "engine": "native", "kernels": kernels, "options": options}
        return replace(stage, settings=replace(stage.settings, **changes))

    return replace(plan, model=str(folder), talker=moved(plan.talker), code2wav=moved(plan.code2wav))
