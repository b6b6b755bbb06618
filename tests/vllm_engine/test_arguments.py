import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from legato.contract.settings import StageSettings
from legato.deploy import load_plan
from legato.engine.head import StockBackbone
from legato.engine.vllm.architectures import describe, take_tensors
from legato.engine.vllm.arguments import VERSION, vllm_arguments, vllm_environment
from legato.engine.vllm.memory import gpu_memory_arguments
from legato.errors import ConfigurationError
from legato.nn.weights import Weights
from legato.synthetic.cosyvoice3 import FULL_QWEN
from tests.support.manifests import manifest_weights
from tests.vllm_engine.talkers import ON_THE_CUDA_WHEEL, load_talker

ROOT = Path(__file__).resolve().parents[2]
WRITTEN = {
    "max_num_seqs": 5,
    "gpu_memory_utilization": 0.6,
    "enforce_eager": True,
    "tensor_parallel_size": 2,
    "max_model_len": 2560,
    "attention_backend": "FLASHINFER",
    "moe_backend": "triton",
    "compilation_config": {"cudagraph_mode": "PIECEWISE"},
    "enable_prefix_caching": False,
}
MOE = {
    "num_hidden_layers": 28,
    "hidden_size": 2048,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "rms_norm_eps": 1e-5,
    "rope_theta": 600_000,
    "moe_intermediate_size": 1408,
    "num_experts": 64,
    "num_experts_per_tok": 6,
    "num_shared_experts": 2,
}


def arguments_of(tmp_path, stage, device=None):
    path = tmp_path / "deploy.yaml"
    stages = [{"stage_id": 0, "engine": "vllm", **stage}, {"stage_id": 1}]
    path.write_text(str({"pipeline": "ming_tts_moe", "stages": stages}))
    return vllm_arguments(load_plan(str(path), device=device).talker.settings)


def test_engine_keys_reach_vllm_as_written(tmp_path):
    arguments, reasons = arguments_of(tmp_path, WRITTEN | {"devices": "2,3"})
    assert arguments.items() >= (WRITTEN | {"device_ids": [2, 3], "dtype": "bfloat16"}).items()
    assert not reasons.keys() & WRITTEN.keys()


def test_every_override_has_its_reason(tmp_path):
    unsafe = {"async_scheduling": True, "enable_prefix_caching": True, "trust_remote_code": True}
    arguments, reasons = arguments_of(tmp_path, unsafe | {"tokenizer": "gpt2"})
    assert [arguments[key] for key in unsafe] == [False] * 3
    assert "tokenizer" not in arguments
    assert all(reasons[key] for key in (*unsafe, "tokenizer"))


def test_a_cpu_gets_float32_a_bounded_cache_and_no_gpu_kernels(tmp_path):
    arguments, reasons = arguments_of(tmp_path, WRITTEN | {"dtype": "bfloat16"}, device="cpu")
    assert (arguments["dtype"], arguments["kv_cache_memory_bytes"]) == ("float32", 2 << 30)
    assert not arguments.keys() & {"attention_backend", "moe_backend", "device_ids"}
    assert reasons.keys() >= {"dtype", "kv_cache_memory_bytes", "attention_backend", "moe_backend"}


@pytest.mark.parametrize(
    ("device", "tokens", "rows"), [(None, None, 256), (None, 100, 100), ("cpu", None, 8)]
)
def test_auto_rows_reach_vllm_as_a_number(tmp_path, device, tokens, rows):
    stage = {"max_num_seqs": "auto"} | ({"max_num_batched_tokens": tokens} if tokens else {})
    assert arguments_of(tmp_path, stage, device)[0]["max_num_seqs"] == rows


def test_a_gpus_cache_is_sized_without_vllms_profiling():
    moe, gib = describe(StockBackbone("bailing_moe", MOE, [], "")), 1 << 30

    def sized(cards, free_gib, cache_bytes=None):
        return gpu_memory_arguments(
            moe,
            itemsize=2,
            cards=cards,
            free_bytes=free_gib * gib,
            total_bytes=80 * gib,
            cache_bytes=cache_bytes,
        )

    assert sized(1, 60) == {
        "kv_cache_memory_bytes": pytest.approx(28.6 * gib, rel=0.01),
        "gpu_memory_utilization": 0.75,
    }
    assert sized(2, 20)["kv_cache_memory_bytes"] == pytest.approx(3.8 * gib, rel=0.02)
    assert sized(1, 60, 12345)["kv_cache_memory_bytes"] == 12345
    with pytest.raises(ConfigurationError, match="raise gpu_memory_utilization"):
        sized(1, 20)


def test_the_arguments_need_neither_torch_nor_numpy():
    code = (
        "import sys, legato.engine.vllm.arguments; assert not {'torch', 'numpy', 'vllm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["pyproject.toml", "scripts/test-vllm"])
def test_one_version_is_pinned_everywhere(name):
    assert f"vllm=={VERSION}" in (ROOT / name).read_text()


@pytest.mark.parametrize(("installed", "fault"), [(None, "not installed"), ("0.35.0", "0.35.0 is installed")])
def test_a_missing_or_wrong_vllm_fails_at_start_and_says_what_to_do(
    tiny_checkpoint, monkeypatch, installed, fault
):
    real = metadata.version

    def version(name):
        if name == "vllm" and installed is None:
            raise metadata.PackageNotFoundError(name)
        return installed if name == "vllm" else real(name)

    monkeypatch.setattr(metadata, "version", version)
    with pytest.raises(ConfigurationError, match=f"{fault}.*`vllm` extra.*engine: native"):
        load_talker("cosyvoice3", tiny_checkpoint("cosyvoice3"), "vllm")


@pytest.mark.parametrize(
    ("model", "file", "prefix", "architecture", "config"),
    [
        ("cosyvoice3", "llm.pt", "llm.model.model.", "qwen2", FULL_QWEN),
        ("ming", "Ming-omni-tts-0.5B/model.safetensors", "model.model.", "qwen2", FULL_QWEN),
        ("ming", "Ming-omni-tts-16.8B-A3B/*.safetensors", "model.model.", "bailing_moe", MOE),
        ("indextts2", "gpt.pth", "gpt.", "gpt2", {"n_layer": 24, "n_embd": 1280, "n_head": 20}),
    ],
)
def test_vllm_is_given_every_backbone_tensor_of_the_official_checkpoint(
    model, file, prefix, architecture, config
):
    weights = manifest_weights(model, file).under(prefix)
    weights.ignore("embed_tokens.*", "word_embeddings.*", "*.audio_gate.*", "*.image_gate.*")
    list(take_tensors([weights], describe(StockBackbone(architecture, config, [], prefix)).shapes))
    assert weights.unexplained() == []


def test_one_missing_expert_fails_by_name():
    shapes = describe(StockBackbone("bailing_moe", MOE | {"num_hidden_layers": 1}, [], "")).shapes
    lost = "layers.0.mlp.experts.17.up_proj.weight"
    shard = Weights.of_shapes("shard", {key: shape for key, shape in shapes.items() if key != lost})
    with pytest.raises(ConfigurationError, match=lost):
        list(take_tensors([shard], shapes))


@pytest.mark.vllm
def test_vllm_knows_every_argument_that_a_gpu_would_get(monkeypatch):
    for name, value in vllm_environment(StageSettings("", "")).items():
        monkeypatch.setenv(name, value)  # vLLM picks its platform once, on import
    from vllm import EngineArgs

    arguments, _ = vllm_arguments(StageSettings("ming_tts_moe", "", "cuda:0,1", engine_args=WRITTEN))
    assert arguments.keys() <= EngineArgs.__dataclass_fields__.keys()


@pytest.mark.vllm
def test_vllm_knows_every_variable_and_finds_its_compile_cache_again(monkeypatch):
    variables = vllm_environment(StageSettings("", ""))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    from vllm import envs

    from legato.engine.vllm.internals import _model_folder

    assert variables.keys() <= envs.environment_variables.keys()
    assert not envs.VLLM_USE_FLASHINFER_SAMPLER
    assert _model_folder({"a": 1, "b": 2}) == _model_folder({"b": 2, "a": 1}) != _model_folder({"a": 2})


@pytest.mark.vllm
def test_an_argument_that_vllm_refuses_fails_by_name(tiny_checkpoint):
    with pytest.raises(ConfigurationError, match="no_such_key"):
        load_talker(
            "cosyvoice3",
            tiny_checkpoint("cosyvoice3"),
            "vllm",
            engine_args=ON_THE_CUDA_WHEEL | {"no_such_key": 1},
        )
