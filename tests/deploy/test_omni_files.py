"""vLLM-Omni's files, and ours with the same keys: unchanged, and as other editors would save them."""

import re
from pathlib import Path

import pytest
import yaml

from legato.deploy import load_deployment, load_plan
from legato.deploy.bundle import bundled_profiles
from legato.deploy.effects import Status
from legato.deploy.report import describe
from tests.support.outside import omni_file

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


def written(path):
    """A file's stages, and its connector's settings, as PyYAML reads them."""
    file = yaml.safe_load(Path(path).read_text())
    extras = [connector["extra"] for connector in file.get("connectors", {}).values()]
    return *file["stages"], *extras


def assert_every_key_is_explained(path, **flags):
    effects = [e for e in load_deployment(path, **flags).effects if e.node.source == path]
    assert sorted(e.node.key for e in effects) == sorted(key_paths(yaml.safe_load(Path(path).read_text())))
    assert all(e.detail for e in effects)


@pytest.mark.parametrize("name", NAMES)
def test_our_files_have_the_keys_of_theirs(name):
    def keys(theirs):
        text = Path(omni_file(name, theirs)).read_text().replace("connector_of_shared_memory", "link")
        return sorted(key_paths(yaml.safe_load(text)))

    assert keys(theirs=False) == keys(theirs=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_keeps_its_rows_and_inherits_no_profile(omni, name):
    report = describe(load_deployment(omni(name)))
    rows = [stage["max_num_seqs"] for stage in written(omni(name))[:2]]
    assert [stage["max_num_seqs"] for stage in report["stages"]] == [rows[0], rows[-1]]
    assert report["profile"] is None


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
    plan, (*stages, link) = load_plan(omni("cosyvoice3")), written(omni("cosyvoice3"))
    assert plan.chunks.streaming and plan.chunks.frames == link["codec_chunk_frames"]
    assert plan.chunks.left_context_frames == link["codec_left_context_frames"]
    for stage, keys, eager in zip((plan.talker, plan.code2wav), stages, (False, True), strict=True):
        assert (stage.settings.device, stage.settings.enforce_eager) == ("cuda:0", eager)
        assert stage.settings.memory_fraction == keys["gpu_memory_utilization"]
    assert plan.talker.settings.sampling == stages[0]["default_sampling_params"]


def test_indextts2_is_inferred_and_does_not_stream(omni):
    plan = load_plan(omni("indextts2_low_latency"))
    talker, code2wav, _ = written(omni("indextts2_low_latency"))
    assert plan.pipeline == "indextts2"
    assert not plan.chunks.streaming and not plan.code2wav.settings.streaming
    assert plan.talker.settings.options == plan.code2wav.settings.options
    assert plan.code2wav.settings.options["diffusion_steps"] == code2wav["hf_overrides"]["diffusion_steps"]
    assert plan.talker.settings.engine_args["compilation_config"] == talker["compilation_config"]


def test_a_key_that_one_decoder_reads_is_applied_only_there(omni):
    def status(name):
        effects = load_deployment(omni(name)).effects
        return next(e.status for e in effects if e.node.key == "stages[1].max_num_batched_tokens")

    assert (status("indextts2_low_latency"), status("cosyvoice3")) == (Status.APPLIED, Status.NO_EFFECT)


def test_ming_takes_top_level_engine_keys_and_latent_chunks(omni):
    plan, link = load_plan(omni("ming_tts_moe")), written(omni("ming_tts_moe"))[-1]
    assert plan.talker.settings.dtype == plan.code2wav.settings.dtype == "bfloat16"
    assert plan.chunks.initial_frames == link["initial_latent_chunk_size"]
    assert plan.chunks.frames == link["latent_chunk_size"]
    assert plan.chunks.left_context_frames == link["latent_left_context"]


def test_one_stage_file_shares_its_device_and_budget_and_streams(omni):
    plan = load_plan(omni("voxcpm2"), stage_overrides='{"0": {"devices": 3}}')
    talker, code2wav = plan.talker.settings, plan.code2wav.settings
    [keys] = written(omni("voxcpm2"))
    chunk = keys["engine_extras"]["hf_overrides"]["voxcpm2_runtime_config"]["vae_decode_every"]
    assert plan.pipeline == "voxcpm2"
    assert talker.device == code2wav.device == "cuda:3"
    assert talker.memory_fraction + code2wav.memory_fraction == pytest.approx(keys["gpu_memory_utilization"])
    assert talker.kv_cache_memory_bytes == keys["kv_cache_memory_bytes"]
    assert code2wav.kv_cache_memory_bytes is None
    assert (plan.chunks.streaming, plan.chunks.frames) == (True, chunk)
    assert plan.default_seed == keys["default_sampling_params"]["seed"]
    assert not load_plan(omni("voxcpm2"), async_chunk=False).chunks.streaming
