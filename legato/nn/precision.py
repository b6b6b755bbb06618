"""TF32: float32 products on a GPU's tensor cores, with their factors rounded to 11 bits."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from legato.contract.settings import StageSettings
from legato.nn.device import Placement


def wants_tf32(settings: StageSettings, placement: Placement) -> bool:
    """TF32 counts as half precision, so a stage that asks for float32 gets none of it."""
    return settings.allow_tf32 and placement.dtype != torch.float32


@contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """For matrix products and convolutions alike; PyTorch's default is no to one and yes to the other.

    The switches are the whole process's. A graph keeps what they said when it was captured.
    """
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    matmul.allow_tf32 = cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = before
