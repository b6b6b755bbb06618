"""The arguments that vLLM gets from a stage's settings. Plain data, so that `legato check` can show them."""

from typing import Any

from legato.contract.settings import StageSettings

VERSION = "0.30.0"
LOAD_FORMAT = "legato"
_CPU_CACHE_BYTES = 2 << 30
_AUTO_ROWS_ON_CPU, _AUTO_ROWS_ON_GPU = 8, 256

_INTERNALS = "legato.engine.vllm.internals"
_NO_TEXT = "the talker tokenises for itself"
_REQUIRED: dict[str, tuple[Any, str]] = {
    "enable_prefix_caching": (False, "vLLM sees only placeholder ids, which do not identify a prompt"),
    "async_scheduling": (False, "each step's input is computed from the output of the step before"),
    "enable_chunked_prefill": (True, "prompts are prefilled in slices, between other segments' steps"),
    "enable_prompt_embeds": (True, "every input is an embedding"),
    "skip_tokenizer_init": (True, _NO_TEXT),
    "trust_remote_code": (False, "Legato never runs a checkpoint's code"),
    "load_format": (LOAD_FORMAT, "the backbone is read out of the model's official files"),
    "scheduler_cls": (f"{_INTERNALS}.DirectedScheduler", "Legato picks each step's segments, by deadline"),
    "worker_extension_cls": (f"{_INTERNALS}.WorkerExtension", "it carries embeddings and hidden states"),
}
_DROPPED = {
    "model": "it is given with --model",
    "device_ids": "they are given with `devices`",
    "tokenizer": _NO_TEXT,
    "tokenizer_mode": _NO_TEXT,
    "data_parallel_size": "use `num_replicas`",
    "pipeline_parallel_size": "a talker is split only by `tensor_parallel_size`",
    "speculative_config": "vLLM samples no token that could be guessed",
    "logits_processors": "the talker samples for itself",
    "long_prefill_token_threshold": "Legato slices the prefill",
    "watermark": "Legato counts the cache's pages itself",
}
_DROPPED_ON_CPU = dict.fromkeys(
    ("attention_backend", "moe_backend"), "it names a GPU kernel, and this is a CPU"
)


def vllm_arguments(settings: StageSettings) -> tuple[dict[str, Any], dict[str, str]]:
    """The keywords of vLLM's `EngineArgs`, and the reason for each that is not as the deploy file wrote it.

    The talker adds `model`, holds `max_model_len` to the model's own limit, and on a GPU turns
    `gpu_memory_utilization` into a cache size.
    """
    arguments = {key: value for key, value in settings.engine_args.items() if value is not None}
    reasons = {}
    on_cpu = settings.device == "cpu"

    for key, reason in (_DROPPED | (_DROPPED_ON_CPU if on_cpu else {})).items():
        if arguments.pop(key, None) is not None:
            reasons[key] = reason
    for key, (value, reason) in _REQUIRED.items():
        if arguments.get(key) != value:
            arguments[key], reasons[key] = value, reason

    rows = settings.max_num_seqs
    if settings.auto_max_num_seqs:
        usual = _AUTO_ROWS_ON_CPU if on_cpu else _AUTO_ROWS_ON_GPU
        rows = min(rows, usual, settings.max_num_batched_tokens or rows)
        reasons["max_num_seqs"] = "vLLM needs the number before it starts, so `auto` measures nothing"
    resolved = {
        "dtype": settings.dtype or "bfloat16",
        "enforce_eager": settings.enforce_eager,
        "gpu_memory_utilization": settings.memory_fraction,
        "kv_cache_memory_bytes": settings.kv_cache_memory_bytes,
        "max_model_len": settings.max_model_len,
        "max_num_batched_tokens": settings.max_num_batched_tokens,
        "max_num_seqs": rows,
        "tensor_parallel_size": settings.tensor_parallel_size,
    }
    arguments |= {key: value for key, value in resolved.items() if value is not None}

    if not on_cpu:
        arguments["device_ids"] = [
            int(index) for index in (settings.device.partition(":")[2] or "0").split(",")
        ]
        return arguments, reasons
    if arguments["dtype"] != "float32":
        arguments["dtype"], reasons["dtype"] = "float32", "a CPU runs in float32"
    if "kv_cache_memory_bytes" not in arguments:
        arguments["kv_cache_memory_bytes"] = _CPU_CACHE_BYTES
        reasons["kv_cache_memory_bytes"] = "vLLM would otherwise fill its whole share of RAM at start-up"
    return arguments, reasons


def vllm_environment(settings: StageSettings) -> dict[str, str]:
    """Variables that vLLM must find when it is imported."""
    variables = {
        "VLLM_USE_V2_MODEL_RUNNER": "0",  # the worker extension reads the first runner's batch order
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # a lone worker shares our process, so tensors are not copied
        "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # this process already holds CUDA and gRPC state
        "VLLM_USE_FLASHINFER_SAMPLER": "0",  # it would need nvcc, and the head samples for itself
        "VLLM_NO_USAGE_STATS": "1",
    }
    if settings.device == "cpu":
        variables["VLLM_TARGET_DEVICE"] = "cpu"
    return variables
