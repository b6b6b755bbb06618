"""Each talker's backbone and head at full size, as shapes alone."""

from functools import partial

import torch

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
from legato.nn.kernels.op import Op
from legato.nn.llama import LlamaConfig, LlamaStack
from legato.nn.weights import Weights
from legato.synthetic import cosyvoice3, ming, voxcpm2

META, DTYPE = torch.device("meta"), torch.bfloat16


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


def distinct_ops(*models):
    return list({repr(op): op for model in models for op in model.modules() if isinstance(op, Op)}.values())
