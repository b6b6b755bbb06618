"""The vocoder's causal layers. Signals are `[rows, time, channels]`, and no sample is computed twice."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Carry:
    """The recent inputs of every layer, as one flat row a stream, read and written in the order of use.

    Rows may hold different numbers of new frames, left-aligned in `width`. Causal layers cannot see the
    padding to their right, and each row's state is cut from where its own frames end.
    """

    def __init__(self, state: Tensor, frames: Tensor, width: int) -> None:
        self._state = state  # [rows, size]
        self._frames = frames  # [rows]
        self._width = width
        self._read = 0
        self._written: list[Tensor] = []
        self._tail_indices: dict[tuple[int, int], Tensor] = {}

    def extend(self, x: Tensor, reach: int) -> Tensor:
        """`x` with the `reach` steps that came before it."""
        rows, length, channels = x.shape
        before = self._state[:, self._read : self._read + reach * channels]
        self._read += reach * channels
        extended = torch.cat([before.unflatten(1, (reach, channels)), x], dim=1)
        if (length, reach) not in self._tail_indices:
            ends = self._frames[:, None] * (length // self._width)
            self._tail_indices[length, reach] = (ends + torch.arange(reach, device=x.device))[..., None]
        tail = extended.gather(1, self._tail_indices[length, reach].expand(rows, reach, channels))
        self._written.append(tail.flatten(1))
        return extended

    def next_state(self) -> Tensor:
        return torch.cat(self._written, dim=1)


class Conv(nn.Conv1d):
    """An unpadded convolution. It runs in two dimensions, for which channels-last kernels exist."""

    def forward(self, x: Tensor) -> Tensor:
        image, kernel = x[:, None].permute(0, 3, 1, 2), self.weight[:, :, None]
        y = F.conv2d(image, kernel, self.bias, stride=(1, self.stride[0]), dilation=(1, self.dilation[0]))
        return y[:, :, 0].transpose(1, 2)

    def store_channels_last(self) -> None:
        self.weight.data = self.weight.transpose(1, 2).contiguous().transpose(1, 2)


class CausalConv(Conv):
    @property
    def reach(self) -> int:
        return (self.kernel_size[0] - 1) * self.dilation[0]

    def stream(self, x: Tensor, carry: Carry) -> Tensor:
        return self(carry.extend(x, self.reach))


class Snake(nn.Module):
    alpha: Tensor
    inverse: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("alpha", torch.empty(channels))
        self.register_buffer("inverse", torch.empty(channels))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(x, (x * self.alpha).sin_().square_(), self.inverse)


class Residual(nn.Module):
    def __init__(self, channels: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.activations1, self.convs1 = (
            Snake(channels),
            CausalConv(channels, channels, kernel, dilation=dilation),
        )
        self.activations2, self.convs2 = Snake(channels), CausalConv(channels, channels, kernel)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        hidden = self.convs1.stream(self.activations1(x), carry)
        return self.convs2.stream(self.activations2(hidden), carry).add_(x)


class ResBlock(nn.ModuleList):
    DILATIONS = (1, 3, 5)

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__(Residual(channels, kernel, dilation) for dilation in self.DILATIONS)

    def forward(self, x: Tensor, carry: Carry) -> Tensor:
        for residual in self:
            x = residual(x, carry)
        return x
