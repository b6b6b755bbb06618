"""Every kernel that a full-size decoder launches compiles, in its own dtype, for sm_80 and sm_90."""

import pytest
import torch

from legato.models.cosyvoice3.flow_cache import FlowCache
from legato.models.cosyvoice3.flow_runner import FlowRunner
from legato.models.cosyvoice3.hift_runner import HiftRunner
from legato.models.cosyvoice3.loading import load_flow, load_hift
from legato.models.indextts2 import files
from legato.models.indextts2.bigvgan import load_bigvgan
from legato.models.indextts2.config import RELEASE, VocoderConfig
from legato.models.indextts2.dit import load_dit
from legato.models.voxcpm2.config import Config
from legato.models.voxcpm2.vae import VaeDecoder
from legato.nn.kernels.choice import choose_kernels
from legato.nn.kernels.op import Draw
from legato.nn.weights import Weights
from legato.synthetic import cosyvoice3, cosyvoice3_layout, voxcpm2
from legato.synthetic.indextts2_layout import layouts
from tests.support.full_talkers import META, distinct_ops
from tests.support.kernels import Launches, check_launches

pytestmark = pytest.mark.kernels


def blank(*shape, dtype=torch.float32):
    return torch.empty(shape, device=META, dtype=dtype)


def index_weights(file):
    return Weights.of_shapes(file, layouts(RELEASE, VocoderConfig(), {})[file])


def cosyvoice3_flow():
    layout = cosyvoice3_layout.flow_layout(cosyvoice3.FULL_FLOW)
    flow = load_flow(Weights.of_shapes("flow", layout), META, torch.bfloat16)
    cache = FlowCache(flow.config.page, 800, META, torch.bfloat16)
    del flow.layers[2:]  # the rest launch what the second does
    return flow, torch.bfloat16, lambda: FlowRunner(flow, cache, 8, graphs=False).rehearse(8, 9)


def hift():
    model = load_hift(
        Weights.of_shapes("hift", cosyvoice3_layout.hift_layout(cosyvoice3.FULL_HIFT_WIDTH)), META
    )
    return model, torch.float32, lambda: HiftRunner(model, 0, 8, graphs=False, in_tf32=True).rehearse(8)


def audio_vae():
    config = Config.model_validate(voxcpm2.config_json(full=True))
    vae = VaeDecoder(config, Weights.of_shapes("vae", voxcpm2.vae_layout(config.audio_vae_config))).to(META)
    return vae, torch.float32, lambda: vae(blank(16, 2, 256), None, blank(16, vae.chain.state_size))


def indextts2_flow():
    dit = load_dit(RELEASE.s2mel, index_weights(files.S2MEL), 12, META, torch.bfloat16)
    lengths, condition = blank(4, dtype=torch.int64), blank(4, 576, 512, dtype=torch.bfloat16)
    return dit, torch.bfloat16, lambda: dit(blank(4, 128, 80), condition, lengths, lengths)


def bigvgan():
    model = load_bigvgan(VocoderConfig(), index_weights(files.BIGVGAN.local_weights), META, torch.bfloat16)
    return model, torch.float16, lambda: model(blank(2, 81, 80), blank(2, dtype=torch.int64))


@pytest.mark.parametrize("part", [cosyvoice3_flow, hift, audio_vae, indextts2_flow, bigvgan])
@torch.inference_mode()
def test_a_pass_and_the_start_up_trials_compile(part):
    module, dtype, run = part()
    choose_kernels("triton", META, dtype, module)
    with Launches() as launches:
        run()
        served = {launch.kernel for launch in launches.seen}
        for op in distinct_ops(module):
            for example in op.examples(Draw(META, dtype)):
                op(*example)
    assert served == {launch.kernel for launch in launches.seen}
    check_launches(launches.seen)
