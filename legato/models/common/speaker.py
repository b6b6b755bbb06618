"""The CAM++ speaker vector, from the ONNX graph that a checkpoint ships."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from legato.models.common.features import kaldi_fbank
from legato.models.common.onnx_graph import open_graph


class SpeakerEncoder:
    """Computes a clip's CAM++ speaker vector."""

    def __init__(self, path: Path) -> None:
        self._graph = open_graph(path)
        self._input = self._graph.get_inputs()[0].name

    def __call__(self, audio: Tensor) -> NDArray[np.float32]:
        """16 kHz `[samples]` to `[192]`, not normalised. Safe on several threads at once."""
        fbank = kaldi_fbank(audio)
        centred = fbank - fbank.mean(dim=0)
        vector: NDArray[np.float32] = self._graph.run(None, {self._input: centred[None].numpy()})[0]
        return vector.reshape(-1)
