"""Convolutions over signals that lie channels-last: [rows, steps, channels].

Seen as a picture one row high, that is the layout for which tensor cores and oneDNN have their fast kernels.
"""

from torch import Tensor, nn
from torch.nn import functional


def as_picture(x: Tensor) -> Tensor:
    return x[:, None].permute(0, 3, 1, 2)


def as_signal(picture: Tensor) -> Tensor:
    return picture[:, :, 0].transpose(1, 2)


class Conv(nn.Conv1d):
    """A 1-D convolution over a channels-last signal."""

    @property
    def reach(self) -> int:
        """The steps by which, unpadded, its output is shorter than its input."""
        return (self.kernel_size[0] - 1) * self.dilation[0]

    def forward(self, input: Tensor) -> Tensor:
        return self._convolve(input, self.bias)

    def unbiased(self, x: Tensor) -> Tensor:
        """For a caller that adds the bias in its next kernel: cuDNN would spend one on it."""
        return self._convolve(x, None)

    def _convolve(self, x: Tensor, bias: Tensor | None) -> Tensor:
        sizes = (1, self.stride[0]), (0, int(self.padding[0])), (1, self.dilation[0])
        return as_signal(functional.conv2d(as_picture(x), self.weight[:, :, None], bias, *sizes, self.groups))


class TransposedConv(nn.ConvTranspose1d):
    """A transposed 1-D convolution over a channels-last signal."""

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        sizes = (1, self.stride[0]), (0, int(self.padding[0]))
        weight = self.weight[:, :, None]
        return as_signal(functional.conv_transpose2d(as_picture(input), weight, self.bias, *sizes))


def store_channels_last(module: nn.Module) -> None:
    """Lay out the weights as the signals are, or every call would."""
    for conv in module.modules():
        if isinstance(conv, Conv | TransposedConv):
            conv.weight.data = conv.weight.transpose(1, 2).contiguous().transpose(1, 2)
