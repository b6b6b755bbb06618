"""The key and shape lists of the official checkpoints, which are kept beside the repository."""

import json
import re
from pathlib import Path

import pytest

from legato.nn.weights import Weights

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "models"
_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")


def manifest(model):
    """`{file: {key: shape}}`, with ranges such as `{0..63}` written out. Skips the test if there is none."""
    path = FOLDER / f"{model}.keys.json"
    if not path.exists():
        pytest.skip(f"no manifest at {path}")
    return {
        file: {key: tuple(shape) for pattern, shape in shapes.items() for key in _expand(pattern)}
        for file, shapes in json.loads(path.read_text()).items()
    }


def manifest_weights(model, file):
    """One file's tensors on the meta device."""
    return Weights.of_shapes(file, manifest(model)[file])


def _expand(key):
    match = _RANGE.search(key)
    if match is None:
        return [key]
    return [key.replace(match[0], str(index)) for index in range(int(match[1]), int(match[2]) + 1)]
