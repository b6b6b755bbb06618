"""The layers of Kokoro's networks in PyTorch, over a padded batch.

Signals are `[rows, steps, channels]`, a style is `[rows, 128]`, and a mask is `batching.mask_of`'s. Padding
may hold any finite numbers: a layer that looks along the steps masks its input, so a row's result depends on
neither its padding nor its neighbours.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from legato.cpu.layers import LstmLayer
from legato.models.kokoro.weights import Weights
from legato.nn.convolution import as_picture, as_signal

_EPSILON, _LEAK, _HALF_POWER = 1e-5, 0.2, 0.5**0.5
_MARK_CHANNELS = 8  # one would do, but would leave the rows of a product unaligned


class Layers:
    """Some of a checkpoint's weights on a device. Each method applies the layer of that name."""

    def __init__(self, weights: Weights, names: Iterable[str], device: torch.device) -> None:
        self._tensors: dict[str, Tensor] = {}
        for name in names:
            tensor = torch.from_numpy(weights[name].copy())
            if tensor.dim() == 3 and name.endswith(".weight"):  # a convolution's, laid out as its signal is
                tensor = as_picture(tensor.transpose(1, 2).contiguous())
            self._tensors[name] = tensor.to(device)
        self.nbytes = sum(tensor.nbytes for tensor in self._tensors.values())

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[name]

    def linear(self, name: str, x: Tensor) -> Tensor:
        """A linear layer, or a convolution of one tap."""
        return functional.linear(x, self[f"{name}.weight"].flatten(1), self._tensors.get(f"{name}.bias"))

    def conv(self, name: str, x: Tensor, mask: Tensor, *, stride: int = 1, dilation: int = 1) -> Tensor:
        """Padded so that it makes one step of every `stride`."""
        weight = self[f"{name}.weight"]
        padding = ((weight.shape[-1] - 1) * dilation + 2 - stride) // 2
        sizes = (1, stride), (0, padding), (1, dilation)
        return as_signal(functional.conv2d(as_picture(x * mask), weight, self[f"{name}.bias"], *sizes))

    def upsample(self, name: str, x: Tensor, mask: Tensor, stride: int, *, groups: int = 1) -> Tensor:
        """A transposed convolution that makes `stride` steps of each."""
        weight, bias = self[f"{name}.weight"], self[f"{name}.bias"]
        spare = weight.shape[-1] - stride
        sizes = (1, stride), (0, (spare + 1) // 2), (0, spare % 2)
        return as_signal(functional.conv_transpose2d(as_picture(x * mask), weight, bias, *sizes, groups))

    def layer_norm(self, name: str, x: Tensor, epsilon: float = _EPSILON) -> Tensor:
        parts = ("gamma", "beta") if f"{name}.gamma" in self._tensors else ("weight", "bias")
        gain, shift = (self[f"{name}.{part}"] for part in parts)
        return functional.layer_norm(x, x.shape[-1:], gain, shift, epsilon)

    def styling(self, name: str, style: Tensor) -> tuple[Tensor, Tensor]:
        """The gain and the shift of an adaptive normalisation, each `[rows, 1, channels]`."""
        gain, shift = self.linear(f"{name}.fc", style)[:, None].chunk(2, -1)
        return gain + 1, shift

    def instance_norm(self, name: str, x: Tensor, mask: Tensor, style: Tensor) -> Tensor:
        """Normalises each channel over its own row's steps, and then styles it."""
        gain, shift = self.styling(name, style)
        steps = mask.sum(1, keepdim=True)
        centred = (x - (x * mask).sum(1, keepdim=True) / steps).mul_(mask)
        variance = centred.square().sum(1, keepdim=True) / steps
        return torch.addcmul(shift, centred, gain * (variance + _EPSILON).rsqrt())

    def styled_block(self, name: str, x: Tensor, mask: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        """The output and its mask, which have twice the steps if the block has a `pool`."""
        y = functional.leaky_relu_(self.instance_norm(f"{name}.norm1", x, mask, style), _LEAK)
        if f"{name}.conv1x1.weight" in self._tensors:
            x = self.linear(f"{name}.conv1x1", x)
        if f"{name}.pool.weight" in self._tensors:
            y = self.upsample(f"{name}.pool", y, mask, 2, groups=y.shape[-1])
            x, mask = x.repeat_interleave(2, 1), mask.repeat_interleave(2, 1)
        y = self.instance_norm(f"{name}.norm2", self.conv(f"{name}.conv1", y, mask), mask, style)
        return (self.conv(f"{name}.conv2", functional.leaky_relu_(y, _LEAK), mask) + x) * _HALF_POWER, mask


class MaskedLstm(nn.LSTM):
    """A bidirectional LSTM whose backward pass starts at each row's own end.

    Further input channels mark the padding, and shut the input and forget gates there, so the state is
    exactly zero when the row begins. Packing the sequences would do the same, but sorts and copies them.
    """

    def __init__(self, layer: LstmLayer) -> None:
        inputs, hidden = layer.input.shape[2], layer.recurrent.shape[2]
        super().__init__(inputs + _MARK_CHANNELS, hidden, batch_first=True, bidirectional=True)
        shut = torch.zeros(4 * hidden, _MARK_CHANNELS)
        shut[: 2 * hidden] = -1e4
        state = {}
        for direction, suffix in enumerate(("l0", "l0_reverse")):
            state[f"weight_ih_{suffix}"] = torch.cat([torch.tensor(layer.input[direction]), shut], 1)
            state[f"weight_hh_{suffix}"] = torch.tensor(layer.recurrent[direction])
            state[f"bias_ih_{suffix}"] = torch.tensor(layer.bias[direction])
            state[f"bias_hh_{suffix}"] = torch.zeros(4 * hidden)
        self.load_state_dict(state)

    def over(self, x: Tensor, mask: Tensor, *styles: Tensor) -> Tensor:
        """The states of both directions. A style is joined to every step."""
        joined = [style[:, None].expand(-1, x.shape[1], -1) for style in styles]
        return self(torch.cat([x, *joined, (1 - mask).expand(-1, -1, _MARK_CHANNELS)], -1))[0]
