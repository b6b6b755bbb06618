"""CAM++, the speaker-verification network whose embedding is the flow's style vector."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import MEL_BINS, STYLE_WIDTH
from legato.nn.weights import Weights, blank_weights, load_module

_PLANES = 32
_GROWTH = 32
_BOTTLENECK = 128
_SEGMENT = 100  # frames that share a context
_STAGES = ((12, 1), (24, 2), (16, 2))  # layers, dilation


class ResidualBlock(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(_PLANES, _PLANES, 3, (stride, 1), padding=1, bias=False)
        self.conv2 = nn.Conv2d(_PLANES, _PLANES, 3, padding=1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(_PLANES), nn.BatchNorm2d(_PLANES)
        self.shortcut = nn.Sequential()
        if stride > 1:
            self.shortcut.extend(
                [nn.Conv2d(_PLANES, _PLANES, 1, (stride, 1), bias=False), nn.BatchNorm2d(_PLANES)]
            )

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.shortcut(x)).relu()


class FrontEnd(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, _PLANES, 3, padding=1, bias=False)
        self.layer1, self.layer2 = (nn.Sequential(ResidualBlock(2), ResidualBlock(1)) for _ in range(2))
        self.conv2 = nn.Conv2d(_PLANES, _PLANES, 3, (2, 1), padding=1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(_PLANES), nn.BatchNorm2d(_PLANES)

    def forward(self, x: Tensor) -> Tensor:
        """[1, 1, bins, frames] to [1, planes * bins / 8, frames]."""
        x = self.layer2(self.layer1(self.bn1(self.conv1(x)).relu()))
        return self.bn2(self.conv2(x)).relu().flatten(1, 2)


class DenseLayer(nn.Module):
    """Adds channels, masked by a context of the whole clip and of the surrounding segment."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.nonlinear1, self.nonlinear2 = nn.BatchNorm1d(channels), nn.BatchNorm1d(_BOTTLENECK)
        self.linear1 = nn.Conv1d(channels, _BOTTLENECK, 1, bias=False)
        self.local = nn.Conv1d(_BOTTLENECK, _GROWTH, 3, padding=dilation, dilation=dilation, bias=False)
        self.squeeze = nn.Conv1d(_BOTTLENECK, _BOTTLENECK // 2, 1)
        self.excite = nn.Conv1d(_BOTTLENECK // 2, _GROWTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        h = self.nonlinear2(self.linear1(self.nonlinear1(x).relu())).relu()
        context = h.mean(-1, keepdim=True) + F.avg_pool1d(h, _SEGMENT, ceil_mode=True)  # one a segment
        mask = self.excite(self.squeeze(context).relu()).sigmoid().repeat_interleave(_SEGMENT, dim=-1)
        return torch.cat([x, self.local(h) * mask[..., : x.shape[-1]]], dim=1)


class Transit(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.nonlinear = nn.BatchNorm1d(channels)
        self.linear = nn.Conv1d(channels, channels // 2, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(self.nonlinear(x).relu())


class CamPlusPlus(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        channels = _BOTTLENECK
        self.head = FrontEnd()
        self.tdnn = nn.Conv1d(_PLANES * MEL_BINS // 8, channels, 5, stride=2, padding=2, bias=False)
        self.tdnn_norm = nn.BatchNorm1d(channels)
        self.xvector = nn.Sequential()
        for stage, (layers, dilation) in enumerate(_STAGES, start=1):
            block = nn.Sequential()
            for layer in range(1, layers + 1):
                block.add_module(f"tdnnd{layer}", DenseLayer(channels, dilation))
                channels += _GROWTH
            self.xvector.add_module(f"block{stage}", block)
            self.xvector.add_module(f"transit{stage}", Transit(channels))
            channels //= 2
        self.xvector.add_module("out_nonlinear", nn.BatchNorm1d(channels))
        self.dense = nn.Conv1d(2 * channels, STYLE_WIDTH, 1, bias=False)
        self.dense_norm = nn.BatchNorm1d(STYLE_WIDTH, affine=False)

    def forward(self, fbank: Tensor) -> Tensor:
        """Kaldi features [frames, bins], less their mean over time, to [STYLE_WIDTH]."""
        x = self.xvector(self.tdnn_norm(self.tdnn(self.head(fbank.T[None, None]))).relu()).relu()
        statistics = torch.cat([x.mean(-1, keepdim=True), x.std(-1, keepdim=True)], dim=1)
        return self.dense_norm(self.dense(statistics)).flatten()


def load_campplus(weights: Weights, device: torch.device) -> CamPlusPlus:
    with blank_weights():
        model = CamPlusPlus()
    renames = [
        (r"^(tdnn|dense)\.", r"xvector.\1.linear."),
        (r"^(tdnn|dense)_norm\.", r"xvector.\1.nonlinear."),
        (r"(nonlinear\d?)\.", r"\1.batchnorm."),
        (r"\.local\.", ".cam_layer.linear_local."),
        (r"\.squeeze\.", ".cam_layer.linear1."),
        (r"\.excite\.", ".cam_layer.linear2."),
    ]
    return load_module(model, weights, device=device, dtype=torch.float32, renames=renames)
