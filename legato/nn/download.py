"""Brings the results of several passes to the host, with one wait for all of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Download = Callable[[Tensor], NDArray[np.float32]]


@contextmanager
def downloads(device: torch.device) -> Iterator[Download]:
    """Gives a function that starts a copy. Its arrays may be sliced at once, and read after the block.

    The block ends when all the work queued in it has, so that the stage times a step truly.
    """
    yield lambda tensor: tensor.to("cpu", non_blocking=True, copy=True).numpy()
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
