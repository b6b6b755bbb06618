"""Opens the ONNX graphs that prepare voices and texts."""

from pathlib import Path

import onnxruntime

from legato.cpu.limits import usable_cores
from legato.errors import ConfigurationError


def open_graph(path: Path) -> onnxruntime.InferenceSession:
    """A CPU session that leaves cores to the running turns: at most half of them, and none while idle."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(4, max(1, usable_cores() // 2))
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False  # an arena would keep the longest clip's memory for ever
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ConfigurationError(f"cannot read {path}: {error}") from error
