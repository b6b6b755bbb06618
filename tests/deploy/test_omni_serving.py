"""Each of vLLM-Omni's files serves a cloned voice on Triton's kernels, which a CPU interprets."""

import json

import pytest

from legato import Client
from legato.deploy import load_plan
from tests.support.deployments import agreement_db, voice_clip
from tests.support.outside import omni_file
from tests.support.servers import start
from tests.support.solo import load_models, speak_whole

pytestmark = pytest.mark.kernels

TEXT = "Good morning."
# The pipeline, the frames to speak, and the options that shorten its solver.
FILES = {
    "cosyvoice3": ("cosyvoice3", 8, {}),
    "indextts2_low_latency": ("indextts2", 8, {"diffusion_steps": 2}),
    "ming_tts_moe": ("ming_tts_moe", 2, {}),
    "voxcpm2": ("voxcpm2", 4, {"voxcpm2_runtime_config": {"inference_timesteps": 3}}),
}
LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


@pytest.mark.parametrize("name", FILES)
def test_triton_sounds_as_torch_does(tiny_checkpoint, name):
    pipeline, frames, options = FILES[name]
    file, model = omni_file(name), str(tiny_checkpoint(pipeline))
    request = {"seed": 3, "max_new_tokens": frames, "ref_audio": voice_clip(1, 0.6), "ref_text": "A voice."}

    def overrides(kernels):
        # The interpreter's time goes by rows, and the warm-up would run four.
        keys = {"kernels": kernels, "max_num_seqs": 1, "hf_overrides": options}
        return json.dumps(dict.fromkeys("01", keys))

    flags = ["--model", model, "--device", "cpu", "--grpc-port", 0, "--http-port", 0]
    with start("serve", file, *flags, "--stage-overrides", overrides("triton"), env=LIST_IMPORTS) as server:
        with Client(server.await_ready().grpc_address) as client:
            audio = client.synthesize(TEXT, split="none", **request).read()
        assert server.log.count("legato.nn.kernels.triton.interpreter\n") == 2

    plan = load_plan(file, model=model, device="cpu", stage_overrides=overrides("torch"))
    with load_models(plan) as (talker, decoder):
        _, reference = speak_whole(talker, decoder, TEXT, **request)
    assert agreement_db(audio, reference) >= 50
