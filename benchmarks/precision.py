"""How far below the audio each vocoder's rounding lies, on full-size random weights.

python -m benchmarks.precision

A GPU's products are emulated on the CPU: their factors are rounded, and their sums are in float32.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from legato.models.cosyvoice3.hift import FRAMES_AHEAD, FRAMES_BEHIND
from legato.models.cosyvoice3.loading import load_hift
from legato.models.indextts2 import files
from legato.models.indextts2.bigvgan import load_bigvgan
from legato.models.indextts2.config import RELEASE, VocoderConfig
from legato.models.voxcpm2.config import Config
from legato.models.voxcpm2.vae import VaeDecoder
from legato.nn.precision import tf32
from legato.nn.weights import Weights
from legato.synthetic import cosyvoice3, indextts2, voxcpm2
from legato.synthetic.indextts2_layout import layouts
from legato.synthetic.random_weights import random_tensors

_CPU = torch.device("cpu")
_TF32_DROPPED_BITS = 13
aten = torch.ops.aten
_CONVOLUTIONS = (aten.convolution, aten.conv1d, aten.conv2d, aten.conv_transpose2d)
_MATRIX_PRODUCTS = (aten.linear, aten.matmul, aten.mm, aten.addmm, aten.bmm)


class GpuProducts(TorchDispatchMode):
    """Follows PyTorch's TF32 switches, so it shows what the code under it allows."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        convolves = op.overloadpacket in _CONVOLUTIONS
        if not convolves and op.overloadpacket not in _MATRIX_PRODUCTS:
            return op(*args, **(kwargs or {}))
        dtype = args[0].dtype
        if dtype.itemsize == 2:
            return op(*tree_map_only(Tensor, Tensor.float, args)).to(dtype)
        if (
            dtype == torch.float32
            and (torch.backends.cudnn if convolves else torch.backends.cuda.matmul).allow_tf32
        ):
            args = tree_map_only(Tensor, _to_tf32, args)
        return op(*args)


def _to_tf32(x: Tensor) -> Tensor:
    """A bias is added, not multiplied, and keeps its bits."""
    half = 1 << (_TF32_DROPPED_BITS - 1)
    return x if x.dim() == 1 else ((x.view(torch.int32) + half) & -2 * half).view(torch.float32)


def _decibels(rounded: Callable[[], Tensor], exact: Tensor) -> float:
    with tf32(False), GpuProducts():
        error = rounded() - exact
    return float(10 * (exact.var() / error.square().mean()).log10())


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def bigvgan(frames: int = 40) -> Iterator[tuple[str, float]]:
    tensors = random_tensors(layouts(RELEASE, VocoderConfig(), {})[files.BIGVGAN.local_weights])
    indextts2._tune_vocoder(tensors)
    wide, half = (
        load_bigvgan(VocoderConfig(), Weights("BigVGAN", tensors), _CPU, dtype)
        for dtype in (torch.float32, torch.bfloat16)
    )
    mel = _noise(1, frames, 80)
    exact = wide(mel)
    yield "BigVGAN, half precision", _decibels(lambda: half(mel), exact)
    yield "BigVGAN, TF32 (not used)", _decibels(tf32(True)(lambda: wide(mel)), exact)


def hift(frames: int = 50) -> Iterator[tuple[str, float]]:
    model = load_hift(Weights("HiFT", cosyvoice3.hift_tensors(cosyvoice3.FULL_HIFT_WIDTH)), _CPU)
    inputs = _noise(1, FRAMES_BEHIND + frames + FRAMES_AHEAD, 80), torch.tensor([[0, frames, 1000]])
    exact = model(*inputs, *model.blank_state())[0]
    yield "HiFT, TF32", _decibels(lambda: model(*inputs, *model.blank_state(), in_tf32=True)[0], exact)


def audio_vae(patches: int = 6) -> Iterator[tuple[str, float]]:
    config = Config.model_validate(voxcpm2.config_json(full=True))
    model = VaeDecoder(config, Weights("VAE", voxcpm2.vae_tensors(config.audio_vae_config)))
    inputs = _noise(1, patches, config.latent_width), torch.tensor([False]), *model.blank_state()
    yield "VoxCPM2's VAE, TF32", _decibels(tf32(True)(lambda: model(*inputs)[0]), model(*inputs)[0])


@torch.inference_mode()
def main() -> None:
    print("Emulated on a CPU, against float32.")
    for measure in (bigvgan, hift, audio_vae):
        for name, decibels in measure():
            print(f"{name:28}{decibels:5.1f} dB", flush=True)


if __name__ == "__main__":
    main()
