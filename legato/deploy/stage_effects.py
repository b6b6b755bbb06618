"""Says what each plain key of a stage does, given the stage's role, engine and device."""

from legato.contract.pipeline import Pipeline
from legato.contract.settings import StageSettings
from legato.deploy import schema
from legato.deploy.effects import Audit, Status
from legato.deploy.tree import Node, closest
from legato.engine.vllm.arguments import vllm_arguments

_REPORTED_ELSEWHERE = (
    "async_chunk",
    "default_sampling_params",
    "devices",
    "hf_overrides",
    "input_connectors",
    "output_connectors",
)
_LEGATO_KEYS = {
    "engine": "chooses the engine",
    "env": "set in the stage's environment",
    "num_replicas": "replicas that `legato serve` starts",
}
_TOKEN_KEYS = {
    "max_model_len": "the most positions in one segment, prompt included",
    "max_num_batched_tokens": "the most prompt positions in one step",
}
_ONE_DEVICE = "a replica uses one device; num_replicas adds more"
_OWN_TOKENIZER = "the model brings its own tokenizer"
_NO_MULTIMODAL = "reference audio does not pass through vLLM's multimodal processor"
_OFF_VLLM = {
    "async_scheduling": "Legato schedules each step itself",
    "attention_backend": "attention runs on PyTorch's own kernels",
    "compilation_config": "Legato chooses its own CUDA graphs; enforce_eager turns them off",
    "data_parallel_size": _ONE_DEVICE,
    "disable_hybrid_kv_cache_manager": "vLLM's cache manager is not in use",
    "enable_prefix_caching": "vLLM's prefix cache is not in use; prepared voices are always cached",
    "mm_processor_cache_gb": _NO_MULTIMODAL,
    "pipeline_parallel_size": _ONE_DEVICE,
    "quantization": "only vLLM quantises; this stage loads the weights as they are",
    "skip_mm_profiling": _NO_MULTIMODAL,
    "skip_tokenizer_init": _OWN_TOKENIZER,
    "tokenizer": _OWN_TOKENIZER,
}


def explain_stage(
    node: Node, settings: StageSettings, pipeline: Pipeline, is_talker: bool, audit: Audit
) -> None:
    for name, entry in node.entries().items():
        if name not in _REPORTED_ELSEWHERE:
            audit.record(entry, *_effect(name, settings, pipeline, is_talker))


def _effect(name: str, settings: StageSettings, pipeline: Pipeline, is_talker: bool) -> tuple[Status, str]:
    on_cpu = settings.device == "cpu"
    if not is_talker and name in pipeline.decoder_keys:
        return Status.APPLIED, pipeline.decoder_keys[name]
    if name in _LEGATO_KEYS:
        return Status.APPLIED, _LEGATO_KEYS[name]
    if name in ("default_pooling_params", "subtalker_sampling_params"):
        return Status.NO_EFFECT, f"{pipeline.name} has no such part"
    if name == "trust_remote_code":
        return Status.NO_EFFECT, "Legato never runs a checkpoint's code"
    if name == "model_runner":
        return Status.NO_EFFECT, "Legato chooses vLLM's model runner itself"
    if name in ("kernels", "allow_tf32") and pipeline.cpu_only:
        return Status.NO_EFFECT, f"{pipeline.name} runs on the CPU"
    if name == "kernels" and pipeline.prefers_cpu:
        return Status.NO_EFFECT, f"{pipeline.name} has no Triton kernels"
    if name == "kernels":
        return Status.APPLIED, _kernels_effect(settings.kernels, on_cpu)
    if name == "allow_tf32":
        if on_cpu:
            return Status.NO_EFFECT, "a CPU has no TF32"
        return Status.APPLIED, "TF32 where it keeps 50 dB" if settings.allow_tf32 else "no TF32"
    if name == "max_num_seqs":
        if settings.auto_max_num_seqs:
            return Status.APPLIED, "rows in one step follow the device's memory and measured step times"
        return Status.APPLIED, "rows in one step; further streams take turns"
    if name == "dtype" and on_cpu:
        return Status.NO_EFFECT, "a CPU runs in float32"
    if settings.engine == "vllm":
        return _effect_on_vllm(name, settings)
    if name == "gpu_memory_utilization":
        return Status.APPLIED, f"ceiling on weights and state, as a share of {'RAM' if on_cpu else 'the GPU'}"
    if name == "tensor_parallel_size":
        return Status.APPLIED, "one device for each replica"
    if name == "dtype":
        return Status.APPLIED, "precision of weights and state"
    if name == "enforce_eager":
        if on_cpu:
            return Status.NO_EFFECT, "a CPU has no CUDA graphs"
        return Status.APPLIED, "no CUDA graphs" if settings.enforce_eager else "allows CUDA graphs"
    if pipeline.defaults_to_cpu and name in (*_TOKEN_KEYS, "kv_cache_memory_bytes"):
        return Status.NO_EFFECT, f"{pipeline.name} keeps no KV cache"
    if name == "kv_cache_memory_bytes":
        return Status.APPLIED, "ceiling on the streams' state"
    if name in _TOKEN_KEYS:
        if not is_talker:
            return Status.NO_EFFECT, "code2wav works on chunks, and gpu_memory_utilization bounds its state"
        return Status.APPLIED, _TOKEN_KEYS[name]
    reason = _OFF_VLLM.get(name, "an option of vLLM, which this stage does not run on")
    if name not in schema.Stage.model_fields and (match := closest(name, schema.Stage.model_fields)):
        reason += f" (did you mean '{match}'?)"
    return Status.NO_EFFECT, reason


def _kernels_effect(kernels: str, on_cpu: bool) -> str:
    if kernels == "triton":
        return "Triton kernels, interpreted: far too slow to serve" if on_cpu else "every Triton kernel"
    if kernels == "torch" or on_cpu:
        return "PyTorch's own kernels"
    return "each Triton kernel that proves right and faster at start-up"


def _effect_on_vllm(name: str, settings: StageSettings) -> tuple[Status, str]:
    arguments, reasons = vllm_arguments(settings)
    if name not in reasons:
        return Status.ENGINE, "an argument of vLLM"
    change = f"overridden with {arguments[name]}" if name in arguments else "not passed to vLLM"
    return Status.NO_EFFECT, f"{change}: {reasons[name]}"
