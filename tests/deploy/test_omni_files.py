"""vLLM-Omni's files, unchanged, and as other editors would save them."""

import re
from pathlib import Path

import pytest
import yaml

from legato.deploy import load_deployment, load_plan
from legato.deploy.bundle import bundled_profiles
from legato.deploy.effects import Status

NAMES = ["cosyvoice3", "indextts2_low_latency", "ming_tts_moe", "voxcpm2"]
RESAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "bare devices": lambda text: text.replace('devices: "0"', "devices: 0").encode(),
    "listed devices": lambda text: text.replace('devices: "0"', "devices: [0]").encode(),
    "quoted": lambda text: re.sub(r": (-?[\d.]+|true|false)(?=\s)", r': "\1"', text).encode(),
    "capitals": lambda text: text.replace(": true", ": True").replace(": false", ": FALSE").encode(),
    "no-break spaces": lambda text: text.replace("  ", "\u00a0\u00a0").encode(),
    "document marks": lambda text: f"---\n{text}\n...\n".encode(),
}


def key_paths(value, path=""):
    if isinstance(value, dict) and value:
        return [found for k, v in value.items() for found in key_paths(v, f"{path}.{k}".lstrip("."))]
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [found for i, v in enumerate(value) for found in key_paths(v, f"{path}[{i}]")]
    return [path]


def assert_every_key_is_explained(path, **flags):
    effects = [e for e in load_deployment(path, **flags).effects if e.node.source == path]
    assert sorted(e.node.key for e in effects) == sorted(key_paths(yaml.safe_load(Path(path).read_text())))
    assert all(e.detail for e in effects)


@pytest.mark.parametrize("flags", [{}, {"device": "cpu"}, {"async_chunk": False}])
@pytest.mark.parametrize("name", NAMES)
def test_every_key_is_explained(omni, name, flags):
    assert_every_key_is_explained(omni(name), **flags)


@pytest.mark.parametrize("path", bundled_profiles().values(), ids=lambda path: path.stem)
def test_bundled_profiles_hold_no_idle_key(path):
    assert_every_key_is_explained(str(path))
    effects = load_deployment(path.stem).effects
    assert [e.node.key for e in effects if e.status is Status.NO_EFFECT and e.node.source == str(path)] == []


@pytest.mark.parametrize("style", RESAVED)
@pytest.mark.parametrize("name", NAMES)
def test_resaved_file_gives_the_same_plan(omni, write, name, style):
    assert load_plan(write(RESAVED[style](Path(omni(name)).read_text()))) == load_plan(omni(name))


def test_cosyvoice3(omni):
    plan = load_plan(omni("cosyvoice3"))
    talker, code2wav = plan.talker.settings, plan.code2wav.settings
    assert (plan.chunks.frames, plan.chunks.left_context_frames, plan.chunks.streaming) == (15, 25, True)
    assert (talker.device, talker.memory_fraction, talker.enforce_eager) == ("cuda:0", 0.4, False)
    assert (code2wav.device, code2wav.memory_fraction, code2wav.enforce_eager) == ("cuda:0", 0.2, True)
    assert talker.sampling == {"max_tokens": 2048, "top_k": 25, "top_p": 0.8, "repetition_penalty": 1.0001}


def test_indextts2_is_inferred_and_does_not_stream(omni):
    plan = load_plan(omni("indextts2_low_latency"))
    assert plan.pipeline == "indextts2"
    assert not plan.chunks.streaming and not plan.code2wav.settings.streaming
    assert plan.talker.settings.options == plan.code2wav.settings.options
    assert plan.code2wav.settings.options["diffusion_steps"] == 12
    assert plan.talker.settings.engine_args["compilation_config"]["cudagraph_capture_sizes"] == [
        1,
        2,
        4,
        8,
        16,
    ]


def test_a_key_that_one_decoder_reads_is_applied_only_there(omni):
    def status(name):
        effects = load_deployment(omni(name)).effects
        return next(e.status for e in effects if e.node.key == "stages[1].max_num_batched_tokens")

    assert (status("indextts2_low_latency"), status("cosyvoice3")) == (Status.APPLIED, Status.NO_EFFECT)


def test_ming_takes_top_level_engine_keys_and_latent_chunks(omni):
    plan = load_plan(omni("ming_tts_moe"))
    assert plan.talker.settings.dtype == plan.code2wav.settings.dtype == "bfloat16"
    assert (plan.chunks.initial_frames, plan.chunks.frames, plan.chunks.left_context_frames) == (4, 25, 0)


def test_one_stage_file_shares_its_device_and_budget_and_streams(omni):
    plan = load_plan(omni("voxcpm2"), stage_overrides='{"0": {"devices": 3}}')
    talker, code2wav = plan.talker.settings, plan.code2wav.settings
    assert plan.pipeline == "voxcpm2"
    assert talker.device == code2wav.device == "cuda:3"
    assert talker.memory_fraction + code2wav.memory_fraction == pytest.approx(0.9)
    assert (talker.kv_cache_memory_bytes, code2wav.kv_cache_memory_bytes) == (6 << 30, None)
    assert (plan.chunks.streaming, plan.chunks.frames, plan.default_seed) == (True, 3, 42)
    assert not load_plan(omni("voxcpm2"), async_chunk=False).chunks.streaming
