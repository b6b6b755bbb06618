"""Each of vLLM-Omni's files serves a cloned voice on Triton's kernels, which a CPU interprets."""

import json

import pytest

from legato import Client
from tests.support.deployments import agreement_db, voice_clip
from tests.support.outside import omni_file
from tests.support.servers import start

pytestmark = pytest.mark.kernels

FILES = {
    "cosyvoice3": ("cosyvoice3", 20),
    "indextts2_low_latency": ("indextts2", 12),
    "ming_tts_moe": ("ming_tts_moe", 5),
    "voxcpm2": ("voxcpm2", 4),
}
LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


@pytest.mark.parametrize("name", FILES)
def test_triton_sounds_as_torch_does(tiny_checkpoint, name):
    pipeline, frames = FILES[name]
    command = ["serve", omni_file(name), "--model", tiny_checkpoint(pipeline), "--device", "cpu"]
    ports = ["--grpc-port", 0, "--http-port", 0]
    options = {"seed": 3, "max_new_tokens": frames, "ref_audio": voice_clip(1), "ref_text": "A voice."}

    def speak(kernels):
        overrides = json.dumps({stage: {"kernels": kernels} for stage in "01"})
        with start(*command, *ports, "--stage-overrides", overrides, env=LIST_IMPORTS) as server:
            with Client(server.await_ready().grpc_address) as client:
                audio = client.synthesize("Good morning to you all.", **options).read()
            return audio, server.log.count("legato.nn.kernels.triton.interpreter\n")

    (ours, stages_on_triton), (reference, none) = speak("triton"), speak("torch")
    assert (stages_on_triton, none) == (2, 0)
    assert any(reference)
    print(f"{name}: {agreement_db(ours, reference):.0f} dB")
    assert agreement_db(ours, reference) >= 50
