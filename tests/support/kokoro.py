"""Kokoro's real weights for tests and benchmarks, and its ONNX graph to stand beside Legato's kernels."""

import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from filelock import FileLock

from legato.errors import ConfigurationError
from legato.models.kokoro import FILES, GRAPH, HUB_ID, SYMBOLS
from legato.nn.checkpoint import find_checkpoint, missing_files

_FOLDER = Path("~/.cache/legato-tests/kokoro").expanduser()
_GENERATOR = "/decoder/decoder/generator"
_SOURCE_SPECTRUM = f"{_GENERATOR}/Concat_3_output_0"
_TAPS = {
    "audio": "waveform",
    "durations": "/encoder/Clip_output_0",
    "pitch": "/encoder/F0_proj/Conv_output_0",
    "source": f"{_GENERATOR}/m_source/l_tanh/Tanh_output_0",
    "source_spectrum": f"{_SOURCE_SPECTRUM}_own",
}


@cache
def kokoro_folder():
    """The hub's checkpoint. Where a mirror lacks the voices, they come from the makers' npm package."""
    _FOLDER.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(_FOLDER.with_suffix(".lock")):
        if not missing_files(_FOLDER, FILES):
            return _FOLDER
        try:
            return find_checkpoint(HUB_ID, FILES)
        except ConfigurationError:
            hub = find_checkpoint(HUB_ID, [GRAPH, SYMBOLS])
        for name in (GRAPH, SYMBOLS):
            (_FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
            (_FOLDER / name).unlink(missing_ok=True)
            (_FOLDER / name).symlink_to(hub / name)
        if not (_FOLDER / "voices").exists():
            with tempfile.TemporaryDirectory(dir=_FOLDER) as aside:
                subprocess.run(["npm", "pack", "--silent", "kokoro-js@1.2.1"], cwd=aside, check=True)
                with tarfile.open(next(Path(aside).glob("*.tgz"))) as package:
                    package.extractall(aside, filter="data")
                Path(aside, "package/voices").rename(_FOLDER / "voices")
        return _FOLDER


class OnnxGraph:
    """The checkpoint's own graph, which is given the spectrum of its source and also shows its own."""

    def __init__(self, folder):
        model = onnx.load(folder / GRAPH)
        maker = next(node for node in model.graph.node if node.output[0] == _SOURCE_SPECTRUM)
        maker.output[0] = _TAPS["source_spectrum"]
        model.graph.input.append(onnx.helper.make_tensor_value_info(_SOURCE_SPECTRUM, 1, None))
        model.graph.output.extend(
            onnx.helper.make_tensor_value_info(name, 1, None) for name in list(_TAPS.values())[1:]
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def __call__(self, ids, style, speed, source_spectrum):
        """Spectra are `[rows, 22]`."""
        feed = {"input_ids": ids[None], "style": style[None], "speed": np.float32([speed])}
        outputs = self._session.run([*_TAPS.values()], {**feed, _SOURCE_SPECTRUM: source_spectrum.T[None]})
        return {name: output.squeeze().T for name, output in zip(_TAPS, outputs, strict=True)}
