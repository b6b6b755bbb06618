"""Linear layers, in the forms that each device runs fastest."""

import torch
from torch import Tensor, nn

_FEW_ROWS = 64


class Linear(nn.Linear):
    """A linear layer that, on a CPU, multiplies a small batch from the right, which is faster.

    The BLAS kernel for `x @ W.T` takes up to three times as long at 2 to 16 rows as the one for `W @ x.T`.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not input.is_cpu or not self.in_features < input.numel() <= _FEW_ROWS * self.in_features:
            return super().forward(input)
        product = torch.mm(self.weight, input.reshape(-1, self.in_features).T).T.contiguous()
        if self.bias is not None:
            product += self.bias
        return product.view(*input.shape[:-1], self.out_features)


def gelu_linear(linear: nn.Module, x: Tensor) -> Tensor:
    """The tanh GELU of `linear(x)`. On a GPU it is the product's own epilogue, and costs no kernel."""
    if x.is_cuda and isinstance(linear, nn.Linear) and linear.bias is not None:
        product = torch._addmm_activation(linear.bias, x.flatten(0, -2), linear.weight.T, use_gelu=True)
        return product.unflatten(0, x.shape[:-1])
    return nn.functional.gelu(linear(x), approximate="tanh")
