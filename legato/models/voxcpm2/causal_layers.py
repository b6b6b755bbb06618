"""The AudioVAE's layers: causal, streaming, and laid out as [rows, time, channels].

With channels last, every convolution but the depthwise ones is one matrix product.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from legato.nn.weights import Weights

KERNEL = 7
DILATIONS = (1, 3, 9)


class Carry:
    """Hands each layer in turn the inputs that it kept from the last call, and gathers those for the next."""

    def __init__(self, state: Tensor) -> None:
        self._unread = state  # [rows, values]
        self._kept: list[Tensor] = []

    def prepend(self, x: Tensor, steps: int) -> Tensor:
        channels = x.shape[2]
        past, self._unread = self._unread.tensor_split([steps * channels], dim=1)
        joined = torch.cat([past.unflatten(1, (steps, channels)), x], dim=1)
        self._kept.append(joined[:, -steps:].flatten(1))
        return joined

    def next_state(self) -> Tensor:
        return torch.cat(self._kept, dim=1)


class Layer(nn.Module):
    state_size = 0
    """Values that the layer keeps for each stream."""


class Chain(Layer):
    def __init__(self, layers: Iterable[Layer]) -> None:
        super().__init__()
        members = list(layers)
        self.layers = nn.ModuleList(members)
        self.state_size = sum(layer.state_size for layer in members)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        for layer in self.layers:
            x = layer(x, carry)
        return x


class Affine(Layer):
    def __init__(self, scale: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.scale, self.bias = nn.Buffer(scale), nn.Buffer(bias)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        return torch.addcmul(self.bias, x, self.scale)


class Snake(Layer):
    def __init__(self, weights: Weights, channels: int) -> None:
        super().__init__()
        self.alpha = nn.Buffer(weights.take("alpha", (1, channels, 1)).flatten().float())
        self.gain = nn.Buffer(1 / (self.alpha + 1e-9))

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        return torch.addcmul(x, (x * self.alpha).sin_().square_(), self.gain)


class Depthwise(Layer):
    def __init__(self, weights: Weights, channels: int, dilation: int = 1) -> None:
        super().__init__()
        self.weight = nn.Buffer(weights.take("weight", (channels, 1, KERNEL))[:, :, None].float())
        self.bias = nn.Buffer(weights.take("bias", (channels,)).float())
        self._dilation = dilation
        self._reach = (KERNEL - 1) * dilation
        self.state_size = self._reach * channels

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        # Seen as a picture one row high, our layout is the `channels_last` that the fast kernels want.
        picture = carry.prepend(x, self._reach)[:, None].permute(0, 3, 1, 2)
        y = torch.conv2d(picture, self.weight, self.bias, dilation=(1, self._dilation), groups=x.shape[2])
        return y[:, :, 0].transpose(1, 2)


class Window(Layer):
    """A linear map from the last `kernel` inputs, every `stride` steps, to `spread` steps of output."""

    def __init__(self, weight: Tensor, bias: Tensor, stride: int = 1, spread: int = 1) -> None:
        super().__init__()
        outputs, self._kernel, channels = weight.shape
        self._stride, self._spread = stride, spread
        self.state_size = (self._kernel - stride) * channels
        self.linear = nn.Linear(self._kernel * channels, outputs, device="meta")
        self.linear.weight = nn.Parameter(weight.flatten(1).float(), requires_grad=False)
        self.linear.bias = nn.Parameter(bias.float(), requires_grad=False)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        if self.state_size:
            joined = carry.prepend(x, self._kernel - self._stride)
            x = joined.unfold(1, self._kernel, self._stride).transpose(2, 3).flatten(2)
        y: Tensor = self.linear(x.contiguous())
        return y.view(len(y), -1, y.shape[2] // self._spread)


def convolution(weights: Weights, inputs: int, outputs: int, kernel: int, stride: int = 1) -> Window:
    weight = weights.take("weight", (outputs, inputs, kernel))
    return Window(weight.transpose(1, 2), weights.take("bias", (outputs,)), stride)


def upsampling(weights: Weights, inputs: int, outputs: int, stride: int) -> Window:
    """A transposed convolution whose kernel is two strides long.

    Each stride of output is the kernel's first half on this input plus its second half on the one before.
    """
    halves = weights.take("weight", (inputs, outputs, 2 * stride)).unflatten(2, (2, stride)).flip(2)
    weight = halves.permute(3, 1, 2, 0).flatten(0, 1)  # [stride * outputs, 2, inputs]
    return Window(weight, weights.take("bias", (outputs,)).repeat(stride), spread=stride)


class ResidualUnit(Chain):
    def __init__(self, weights: Weights, channels: int, dilation: int) -> None:
        super().__init__(
            [
                Snake(weights.under("block.0."), channels),
                Depthwise(weights.under("block.1."), channels, dilation),
                Snake(weights.under("block.2."), channels),
                convolution(weights.under("block.3."), channels, channels, kernel=1),
            ]
        )

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        return super().forward(x, carry).add_(x)
