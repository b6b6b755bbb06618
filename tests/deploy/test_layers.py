"""Inheritance, platforms, overrides, interpolation and placement."""

import json

import pytest

from legato.deploy import load_deployment, load_plan
from legato.deploy.effects import Status

BASE = """
pipeline: cosyvoice3
limits: {max_voices: 5}
connectors:
  link: {extra: {codec_chunk_frames: 15, codec_left_context_frames: 7}}
stages:
  - stage_id: 0
    max_num_seqs: 3
    env: {A: 1, B: 2}
    default_sampling_params: {top_k: 25, top_p: 0.8}
    engine_extras: {deep: {a: 1, b: 2}}
  - stage_id: 1
    max_num_seqs: 5
"""


def talker_with(keys, pipeline="ming_tts_moe", **flags):
    return load_plan(pipeline, stage_overrides=json.dumps({"0": keys}), **flags).talker


def effect_of(deployment, key):
    return next(effect for effect in deployment.effects if effect.node.key == key)


def test_base_config_chains_from_the_file_that_names_it(write):
    write(BASE, "shared/base.yaml")
    write("base_config: base.yaml\nconnectors: {link: {extra: {codec_chunk_frames: 30}}}", "shared/mid.yaml")
    plan = load_plan(
        write("""
        base_config: shared/mid.yaml
        limits: {max_text_chars: 9}
        stages:
          - stage_id: "0"
            env: {A: 3}
            default_sampling_params: {top_k: 5}
            engine_extras: {deep: {a: 9}}
        """)
    )
    talker = plan.talker.settings
    assert (plan.chunks.frames, plan.chunks.left_context_frames) == (30, 7)
    assert (plan.limits.max_text_chars, plan.limits.max_voices) == (9, 1000)
    assert (talker.max_num_seqs, plan.code2wav.settings.max_num_seqs) == (3, 5)
    assert talker.env == {"A": "3"}
    assert talker.sampling == {"top_k": 5, "top_p": 0.8}
    assert talker.engine_args["deep"] == {"a": 9, "b": 2}


def test_base_config_may_be_a_bundled_profile_and_replaced_keys_say_so(write):
    path = write("base_config: piper\nchunking: fixed")
    deployment = load_deployment(path)
    assert deployment.plan.model == load_plan().model and not deployment.plan.chunks.adaptive
    details = {e.status: e.detail for e in deployment.effects if e.node.key == "chunking"}
    assert details[Status.NO_EFFECT] == f"replaced by chunking at {path}:2"


def test_cuda_platform_applies_only_on_a_gpu(write):
    path = write(
        BASE
        + "platforms:\n"
        + "  cuda: {stages: [{stage_id: 0, max_num_seqs: 9, env: {A: 7}}, {stage_id: 4, max_num_seqs: 1}]}\n"
        + "  npu: {stages: [{stage_id: 0, max_num_seqs: 1, an_npu_option: 1}]}\n"
    )
    deployment = load_deployment(path)
    assert deployment.plan.talker.settings.max_num_seqs == 9
    assert deployment.plan.talker.settings.env == {"A": "7", "B": "2"}
    assert effect_of(deployment, "platforms.npu.stages[0].max_num_seqs").status is Status.NO_EFFECT
    assert effect_of(deployment, "platforms.cuda.stages[1].max_num_seqs").detail == "the file has no stage 4"
    assert load_plan(path, device="cpu").talker.settings.max_num_seqs == 3


def test_nested_keys_beat_flat_ones_and_overrides_beat_both(write):
    path = write("""
        pipeline: cosyvoice3
        dtype: half
        stages:
          - {stage_id: 0, max_num_seqs: 1, devices: 0, engine_args: {max_num_seqs: 2}, runtime: {devices: 4}}
          - {stage_id: 1, dtype: float32}
    """)
    plan = load_plan(path)
    assert (plan.talker.settings.max_num_seqs, plan.talker.devices) == (2, ("cuda:4",))
    assert (plan.talker.settings.dtype, plan.code2wav.settings.dtype) == ("float16", "float32")
    assert load_plan(path, stage_overrides='{"0":\t{"max_num_seqs": 3}}').talker.settings.max_num_seqs == 3


def test_interpolation_anchors_and_merge_keys(write, monkeypatch):
    monkeypatch.setenv("ROWS", "6")
    monkeypatch.delenv("UNSET", raising=False)
    plan = load_plan(
        write(r"""
        pipeline: cosyvoice3
        model: org/${pipeline}-${oc.env:UNSET,${x-size}}
        x-size: big
        x-stage: &stage
          max_num_seqs: ${oc.env:ROWS}
          devices: 2
        stages:
          - <<: *stage
            stage_id: 0
            env:
              ROWS: ${..max_num_seqs}
              PLAIN: \${kept}
          - <<: *stage
            stage_id: 1
            devices: ${stages[0].max_num_seqs}
        """)
    )
    assert plan.model == "org/cosyvoice3-big"
    assert plan.talker.settings.env == {"ROWS": "6", "PLAIN": "${kept}"}
    assert (plan.talker.devices, plan.code2wav.devices) == (("cuda:2",), ("cuda:6",))


def test_own_keys_and_words_that_yaml_would_retype(write, tmp_path):
    plan = load_plan(
        write("""
        pipeline: piper
        model: ./voice
        voices_dir: voices
        scheduling: fifo
        first_audio_budget_s: 5e-1
        default_voice: no
        voice_aliases: {Alloy: 010}
        model_aliases: [tts-1]
        limits: {max_text_chars: 010}
        """)
    )
    assert (plan.model, plan.voices_dir) == (str(tmp_path / "voice"), str(tmp_path / "voices"))
    assert (plan.code2wav.settings.scheduling, plan.first_audio_budget_s) == ("fifo", 0.5)
    assert (plan.default_voice, plan.voice_aliases, plan.model_aliases) == (
        "no",
        {"alloy": "010"},
        ("tts-1",),
    )
    assert plan.limits.max_text_chars == 10


def test_a_file_that_a_program_wrote_as_json_keeps_its_emoji(write):
    assert load_plan(write(json.dumps({"pipeline": "piper", "lexicon": {"🙂": "hi"}}))).lexicon == {
        "🙂": "hi"
    }


@pytest.mark.parametrize(
    ("keys", "devices"),
    [
        ({"devices": None}, ("cuda:0",)),
        ({"devices": None, "num_replicas": 2}, ("cuda:0", "cuda:0")),
        ({"devices": "0", "num_replicas": 2}, ("cuda:0", "cuda:1")),
        ({"devices": "3, 3", "num_replicas": 2}, ("cuda:3", "cuda:3")),
        ({"devices": "cpu", "num_replicas": 2}, ("cpu", "cpu")),
        ({"devices": [0, 1], "num_replicas": 2, "tensor_parallel_size": 2}, ("cuda:0,1", "cuda:2,3")),
    ],
)
def test_replicas_get_their_devices(keys, devices):
    assert talker_with(keys).devices == devices


def test_device_flag_and_cpu_only_pipelines():
    assert talker_with({"devices": 1, "num_replicas": 2}, device="cpu").devices == ("cpu", "cpu")
    assert talker_with({"devices": 1}, device="cuda:2").devices == ("cuda:2",)
    assert talker_with({"devices": 1}, pipeline="piper").devices == ("cpu",)


def test_kokoro_takes_a_gpu_only_when_one_is_named():
    assert talker_with({}, pipeline="kokoro").devices == ("cpu",)
    assert talker_with({"devices": 1}, pipeline="kokoro").devices == ("cuda:1",)
    assert talker_with({}, pipeline="kokoro", device="cuda").devices == ("cuda:0",)


@pytest.mark.parametrize(
    ("keys", "engine"),
    [({}, "native"), ({"engine": "vllm"}, "vllm"), ({"tensor_parallel_size": 2}, "vllm")],
)
def test_engine_choice(keys, engine):
    assert talker_with({"engine": "auto"} | keys, device="cpu").settings.engine == engine


def test_unknown_extras_reach_vllm_and_are_idle_elsewhere(write):
    path = write(BASE)
    key = "stages[0].engine_extras.deep.a"
    assert effect_of(load_deployment(path), key).status is Status.NO_EFFECT
    on_vllm = load_deployment(path, stage_overrides='{"0": {"engine": "vllm"}}')
    assert effect_of(on_vllm, key).status is Status.ENGINE


@pytest.mark.parametrize(
    ("model", "pipeline"),
    [
        ("en_US-ryan-high", "piper"),
        ("/srv/low-latency-high/VoxCPM2", "voxcpm2"),
        ("inclusionAI/Ming-omni-tts-16.8B-A3B", "ming_tts_moe"),
        ("/cache/models--IndexTeam--IndexTTS-2/snapshots/abc", "indextts2"),
    ],
)
def test_pipeline_is_inferred_from_the_model(write, model, pipeline):
    for deploy in (None, write("async_chunk: true")):
        plan = load_plan(deploy, model=model)
        assert (plan.pipeline, plan.model) == (pipeline, model)


@pytest.mark.parametrize(
    ("chunking", "extra", "sizes"),
    [
        ("fixed", "codec_chunk_frames: 40", (40, 40)),
        ("adaptive", "codec_chunk_frames: 4", (4, 4)),
        ("adaptive", "codec_chunk_frames: 4, initial_codec_chunk_frames: 9", (9, 4)),
        ("adaptive", "latent_chunk_size: 4, initial_latent_chunk_size: 9", (4, 4)),
        ("adaptive", "latent_chunk_size: 40, initial_latent_chunk_size: 0", (40, 40)),
    ],
)
def test_first_chunk(write, chunking, extra, sizes):
    text = f"pipeline: piper\nchunking: {chunking}\nconnectors: {{link: {{extra: {{{extra}}}}}}}"
    chunks = load_plan(write(text)).chunks
    assert (chunks.initial_frames, chunks.frames) == sizes
