"""Every kernel that a full-size talker launches compiles, in bfloat16, for the GPUs that it is meant for."""

from functools import partial

import pytest
import torch

from legato.engine.native.kv_pool import KvPool
from legato.engine.native.passes import Passes
from legato.models.cosyvoice3.head import SpeechHead
from legato.models.indextts2.config import RELEASE
from legato.models.indextts2.gpt import Gpt2
from legato.models.indextts2.head import CodeHead
from legato.models.ming import backbone as ming_backbone
from legato.models.ming import config as ming_config
from legato.models.ming import head as ming_head
from legato.models.voxcpm2 import backbone as voxcpm2_backbone
from legato.models.voxcpm2 import config as voxcpm2_config
from legato.models.voxcpm2 import head as voxcpm2_head
from legato.nn.kernels.choice import choose_kernels
from legato.nn.kernels.op import Draw, Op
from legato.nn.llama import LlamaConfig, LlamaStack
from legato.nn.weights import Weights
from legato.synthetic import cosyvoice3, ming, voxcpm2
from tests.support.kernels import META, Launches, check_launches

pytestmark = pytest.mark.kernels

DTYPE = torch.bfloat16


def full_cosyvoice3():
    config = LlamaConfig.from_transformers(cosyvoice3.FULL_QWEN)
    with META:
        return LlamaStack(config).to(DTYPE), SpeechHead(config.width, {})


def full_indextts2():
    with META:
        return Gpt2(RELEASE.gpt).to(DTYPE), CodeHead(RELEASE.gpt, {})


def full_ming(moe):
    config = ming_config.Config.model_validate(ming.config_json(moe, full=True))
    given = config, Weights.of_shapes("ming", ming.checkpoint_layout(config)), META, DTYPE
    return ming_backbone.load_backbone(*given), ming_head.load_head(*given)


def full_voxcpm2():
    config = voxcpm2_config.Config.model_validate(voxcpm2.config_json(full=True))
    given = config, Weights.of_shapes("voxcpm2", voxcpm2.talker_layout(config)), META, DTYPE
    return voxcpm2_backbone.load_backbone(*given), voxcpm2_head.load_head(
        *given, voxcpm2_head.Solver(steps=2)
    )


TALKERS = {
    "cosyvoice3": full_cosyvoice3,
    "indextts2": full_indextts2,
    "ming_tts": partial(full_ming, False),
    "ming_tts_moe": partial(full_ming, True),
    "voxcpm2": full_voxcpm2,
}


@pytest.mark.parametrize("name", TALKERS)
@torch.inference_mode()
def test_decode_prefill_and_the_start_up_trials_compile(name):
    backbone, head = TALKERS[name]()
    choose_kernels("triton", META, DTYPE, backbone, head)
    kv = KvPool(backbone.kv, DTYPE, META, 1 << 30).kv
    passes = Passes(backbone, head, kv, max_rows=256, max_prefill=2048, max_positions=4096, graphs=False)
    ops = {repr(op): op for model in (backbone, head) for op in model.modules() if isinstance(op, Op)}
    with Launches() as launches:
        passes.rehearse_decode(256)
        passes.rehearse_prefill()
        served = {launch.kernel for launch in launches.seen}
        for op in ops.values():
            for example in op.examples(Draw(META, DTYPE)):
                op(*example)
    assert served == {launch.kernel for launch in launches.seen}
    check_launches(launches.seen)
