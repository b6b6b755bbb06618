"""Audio through the three services, with the talker on vLLM."""

import psutil
import pytest

from legato import Client
from legato.contract.pipeline import resolve
from legato.deploy import load_plan
from legato.models.registry import find_pipeline
from tests.support.deployments import agreement_db, deploy_file, voice_clip
from tests.support.servers import wait_for
from tests.support.solo import speak_whole
from tests.support.tap import once, tapped
from tests.vllm_engine.talkers import ON_THE_CUDA_WHEEL, TEXT

pytestmark = pytest.mark.vllm


def native_audio(deploy, folder, options):
    plan = load_plan(str(deploy), model=folder, device="cpu")
    entry = find_pipeline(plan.talker.settings.pipeline)
    talker = resolve(entry.talker)(plan.talker.for_replica(0))
    decoder = resolve(entry.decoder)(plan.code2wav.for_replica(0))
    return speak_whole(talker, decoder, TEXT, **options)[1]


@pytest.mark.parametrize(
    ("pipeline", "frames", "workers"),
    [("cosyvoice3", 50, 1), ("indextts2", 50, 1), ("ming_tts", 8, 1), ("ming_tts_moe", 8, 2)],
)
def test_a_stream_and_its_failover_sound_as_on_the_native_engine(
    tiny_checkpoint, tmp_path, pipeline, frames, workers
):
    folder = str(tiny_checkpoint(pipeline))
    options = {"seed": 3, "max_new_tokens": frames, "ref_audio": voice_clip(3), "ref_text": "A voice."}
    expected = native_audio(deploy_file(tmp_path, pipeline), folder, options)
    talker = {
        "engine": "vllm",
        "tensor_parallel_size": workers,
        "enforce_eager": True,
        "max_num_seqs": 2,
        "kv_cache_memory_bytes": 64 << 20,
        **ON_THE_CUDA_WHEEL,
    }
    stages = [
        {"stage_id": 0, "output_connectors": {"to_stage_1": "link"}, **talker},
        {"stage_id": 1, "input_connectors": {"from_stage_0": "link"}, "max_num_seqs": 2},
    ]
    with (
        tapped(pipeline, "--model", folder, "--device", "cpu", stages=stages) as services,
        Client(services.gateway.grpc_address) as client,
    ):
        assert "Initializing a V1 LLM engine" in services.talker.log
        assert agreement_db(client.synthesize(TEXT, split="none", **options).read(), expected) >= 60

        cut = services.talker_tap.on_response = once(lambda response: response.spoken.frame_offset > 0)
        assert agreement_db(client.synthesize(TEXT, split="none", **options).read(), expected) >= 60
        assert cut.fired
        assert services.talker_tap.sent("talk")[-1].resume.ByteSize() > 0

        if workers > 1:
            children = psutil.Process(services.talker.process.pid).children()
            next(child for child in children if "Worker" in " ".join(child.cmdline())).kill()
            with client.synthesize(TEXT, split="none", **options):
                assert wait_for(services.talker.process.poll, "the talker to exit with an error", 120)
            wait_for(lambda: not any(map(is_alive, children)), "the talker's other processes to end")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
