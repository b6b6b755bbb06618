"""An operation that has two forms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn


class Draw:
    """Seeded random tensors. bfloat16 holds the values exactly, so they are the same in every dtype."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self._generator = torch.Generator().manual_seed(0)

    def __call__(self, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        values = torch.randn(shape, generator=self._generator, device="cpu").bfloat16()
        return values.to(self.device, dtype or self.dtype)

    def permutation(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self._generator, device="cpu").to(self.device)


class Op(nn.Module, ABC):
    """A fused operation, with a PyTorch form and a Triton form.

    Both forms take the same arguments, return the same results, and leave their arguments alike.
    """

    uses_triton = False
    """Set by `choose_kernels`, before any graph is captured."""

    def forward(self, *arguments: Any, **named: Any) -> Any:
        return (self.triton_form if self.uses_triton else self.torch_form)(*arguments, **named)

    @abstractmethod
    def torch_form(self, *arguments: Any, **named: Any) -> Any: ...

    @abstractmethod
    def triton_form(self, *arguments: Any, **named: Any) -> Any:
        """Allocates the results and calls `launch`."""

    @abstractmethod
    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        """Arguments of the sizes that serving meets, on which the two forms are compared and timed."""

    def extra_repr(self) -> str:
        """The sizes and options, which are its public attributes. Ops that print alike share one trial."""
        return ", ".join(
            f"{name}={value}" if isinstance(value, bool) else str(value)
            for name, value in vars(self).items()
            if name[0] != "_" and name not in ("training", "uses_triton")
        )
