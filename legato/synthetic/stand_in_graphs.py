"""Small ONNX graphs with the inputs and outputs of the real voice encoders, for random checkpoints."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
from numpy.typing import NDArray

_HEADER = '<ir_version: 8, opset_import: ["": 17]>'


def write_graph(path: Path, text: str, constants: Mapping[str, NDArray[Any]]) -> None:
    """Save a graph given in ONNX's text syntax, with the constants that it names."""
    model = onnx.parser.parse_model(_HEADER + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in constants.items())
    onnx.checker.check_model(model)
    onnx.save(model, path)


def write_speaker_graph(path: Path) -> None:
    """In place of CAM++: a projection of how much each band varies, so that clips give distinct vectors."""
    projection = np.random.default_rng(0).standard_normal((80, 192), np.float32) / np.float32(80**0.5)
    text = """
        speaker (float[batch, frames, 80] input) => (float[batch, 192] output) {
            deviation = Abs(input)
            spread = ReduceMean<axes = [1], keepdims = 0>(deviation)
            output = MatMul(spread, projection)
        }
    """
    write_graph(path, text, {"projection": projection - projection.mean(axis=0)})
