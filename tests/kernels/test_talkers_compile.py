"""Every kernel that a full-size talker launches compiles, in bfloat16, for the GPUs that it is meant for."""

import pytest
import torch

from legato.engine.native.kv_pool import KvPool
from legato.engine.native.passes import Passes
from legato.engine.state import DeviceState
from legato.nn.kernels.choice import choose_kernels
from legato.nn.kernels.op import Draw
from tests.support.full_talkers import DTYPE, META, TALKERS, distinct_ops
from tests.support.kernels import Launches, check_launches

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("name", TALKERS)
@torch.inference_mode()
def test_decode_prefill_and_the_start_up_trials_compile(name):
    backbone, head = TALKERS[name]()
    choose_kernels("triton", META, DTYPE, backbone, head)
    kv = KvPool(backbone.kv, DTYPE, META, 1 << 30).kv
    state = DeviceState(head, backbone.input_width, DTYPE, META)
    passes = Passes(backbone, state, kv, max_rows=256, max_prefill=2048, max_positions=4096, graphs=False)
    with Launches() as launches:
        passes.rehearse_decode(256)
        passes.rehearse_prefill()
        served = {launch.kernel for launch in launches.seen}
        for op in distinct_ops(backbone, head):
            for example in op.examples(Draw(META, DTYPE)):
                op(*example)
    assert served == {launch.kernel for launch in launches.seen}
    check_launches(launches.seen)
