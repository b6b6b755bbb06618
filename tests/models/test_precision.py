"""What half precision and TF32 cost the audio, and where each is used."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import precision
from legato.contract.settings import StageSettings
from legato.models.cosyvoice3.decoder import CosyVoice3Decoder
from legato.models.voxcpm2 import decoder as voxcpm2_decoder
from legato.nn.device import Placement
from tests.support import cosyvoice3, latent

CPU = torch.device("cpu")


class Tf32Seen(TorchDispatchMode):
    """Whether PyTorch would have run each float32 product in TF32."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if "conv" in str(op) and args[0].dtype == torch.float32:
            self.seen.add(torch.backends.cudnn.allow_tf32)
        elif "linear" in str(op) and torch.backends.cuda.matmul.allow_tf32:
            self.seen.add(True)
        return op(*args, **(kwargs or {}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("measure", "least_db"), [(precision.bigvgan, 40), (precision.hift, 50), (precision.audio_vae, 50)]
)
@torch.inference_mode()
def test_a_full_size_vocoder_keeps_its_distance_from_the_rounding(measure, least_db):
    _, decibels = next(measure())
    assert least_db < decibels < 90


@pytest.mark.parametrize(
    ("dtype", "allowed", "used"),
    [(torch.bfloat16, True, True), (torch.bfloat16, False, False), (torch.float32, True, False)],
)
def test_tf32_is_for_a_half_precision_stage_that_allows_it(
    tiny_checkpoint, monkeypatch, dtype, allowed, used
):
    placement = Placement(CPU, dtype, ceiling_bytes=2**26)
    monkeypatch.setattr(voxcpm2_decoder, "place", lambda settings: placement)
    vae = latent.load_decoder("voxcpm2", tiny_checkpoint("voxcpm2"), allow_tf32=allowed)
    settings = StageSettings("cosyvoice3", "tiny", allow_tf32=allowed)
    hift = CosyVoice3Decoder(*cosyvoice3.tiny_modules(dtype=dtype), placement, settings)
    switches = torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32
    for play in (
        lambda: latent.play(vae, latent.random_frames(vae, 1)),
        lambda: cosyvoice3.decode(hift, cosyvoice3.random_voice(5), cosyvoice3.random_tokens(2)),
    ):
        with Tf32Seen() as mode:
            assert np.isfinite(play()).all()
        assert mode.seen == {used}
    assert switches == (torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_float16_for_cosyvoice3_s_flow_is_warned_against(caplog, dtype):
    placement = Placement(CPU, dtype, ceiling_bytes=2**26)
    CosyVoice3Decoder(*cosyvoice3.tiny_modules(dtype=dtype), placement, StageSettings("cosyvoice3", "tiny"))
    assert ("overflow in float16" in caplog.text) == (dtype == torch.float16)
