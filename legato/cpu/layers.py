"""The form in which a model hands its weights to a `Graph`."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class ConvLayer:
    """The weights and geometry of a one-dimensional convolution."""

    kernel: Floats  # [taps, inputs, outputs]
    bias: Floats  # [1 or speakers, outputs]
    dilation: int = 1
    stride: int = 1
    """Above 1 for a transposed convolution, which makes this many rows of each."""

    @property
    def reach(self) -> int:
        """Rows that it sees on each side, at a stride of 1."""
        return (len(self.kernel) - 1) // 2 * self.dilation

    def check_fits(self, inputs: int) -> None:
        """Kernels trust their sizes, so weights of another shape must not reach them."""
        if self.kernel.shape[1:] != (inputs, self.bias.shape[1]):
            raise ValueError(f"weights of shape {self.kernel.shape} do not fit {inputs} channels")

    def plus(self, bias: Floats) -> "ConvLayer":
        return replace(self, bias=self.bias + bias)


@dataclass(frozen=True, eq=False)
class LstmLayer:
    """A bidirectional LSTM, forward direction first, with its gates in PyTorch's order."""

    input: Floats  # [2, 4 * size, inputs]
    recurrent: Floats  # [2, 4 * size, size]
    bias: Floats  # [2, 4 * size]
