"""The keys and shapes of the official checkpoints, from `tests/models/keys`.

They are the state dicts of the makers' classes at the published sizes, and were not read from the files.
A `/` in a key is one level of nesting, and `repository:file` names an auxiliary model's file.
"""

import json
import re
from pathlib import Path

from legato.nn.weights import Weights

FOLDER = Path(__file__).resolve().parents[1] / "models/keys"
_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")


def manifest(model):
    """`{file: {key: shape}}`, with ranges such as `{0..63}` written out."""
    return {
        file: {key: tuple(shape) for pattern, shape in shapes.items() for key in _expand(pattern)}
        for file, shapes in json.loads((FOLDER / f"{model}.json").read_text()).items()
    }


def manifest_weights(model, file):
    """One file's tensors on the meta device."""
    return Weights.of_shapes(file, manifest(model)[file])


def _expand(key):
    match = _RANGE.search(key)
    if match is None:
        return [key]
    indices = range(int(match[1]), int(match[2]) + 1)
    return [each for index in indices for each in _expand(key.replace(match[0], str(index), 1))]
