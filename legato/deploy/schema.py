"""Every key of a deploy file, with its type and range."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from legato.deploy.plan import Limits, Plan
from legato.deploy.validation import guess_types

AUTO = "auto"
_DTYPES = {"half": "float16", "float": "float32", "fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}


def _device_list(written: Any) -> tuple[int, ...]:
    text = ",".join(map(str, written)) if isinstance(written, list) else str(written)
    text = text.lower().replace(" ", "")
    if text == "cpu":
        return ()
    if text == "cuda":
        return (0,)
    if not re.fullmatch(r"(cuda:)?[0-9]{1,4}(,(cuda:)?[0-9]{1,4})*", text):
        raise ValueError('must be cpu, or GPU indexes such as "0", "0,1" or cuda:0')
    return tuple(int(index) for index in text.replace("cuda:", "").split(","))


def _variables(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"'{name}' cannot be set in the environment; write `NAME: value`")
    return env


def _reading(written: str) -> str:
    written = written.strip()
    if not written.strip("/ "):
        raise ValueError("must be a respelling, such as sequel, or IPA between slashes")
    if written.startswith("/") != written.endswith("/"):
        raise ValueError("IPA needs a slash at each end")
    return written


def _rows(written: Any, as_number: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(written, str) and written.strip().lower() == AUTO:
        return AUTO
    if isinstance(written, str) and not re.search(r"\d", written):
        raise ValueError("must be a whole number, or auto")
    return as_number(written)


Index = Annotated[int, Field(ge=0, lt=1 << 31)]
Count = Annotated[int, Field(ge=1, lt=1 << 31)]
Size = Annotated[int, Field(ge=1, lt=1 << 63)]
Seconds = Annotated[float, Field(gt=0)]
PauseSeconds = Annotated[float, Field(ge=0, le=10)]
Share = Annotated[float, Field(gt=0, le=1)]
Name = Annotated[str, Field(min_length=1)]
Untyped = Annotated[Any, AfterValidator(guess_types)]
Devices = Annotated[tuple[int, ...], BeforeValidator(_device_list)]
"""GPU indexes. None at all means the CPU."""
Dtype = Annotated[
    Literal["auto", "float32", "bfloat16", "float16"],
    BeforeValidator(lambda name: _DTYPES.get(name, name) if isinstance(name, str) else name),
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=())


class LimitsSection(Section):
    max_text_chars: Count = Limits.max_text_chars
    max_reference_bytes: Count = Limits.max_reference_bytes
    max_reference_s: Seconds = Limits.max_reference_s
    max_open_streams: Count = Limits.max_open_streams
    max_queued_files: Index = Limits.max_queued_files
    max_voices: Index = Limits.max_voices
    idle_timeout_s: Seconds = Limits.idle_timeout_s
    failover_timeout_s: Seconds = Limits.failover_timeout_s
    drain_timeout_s: Annotated[float, Field(ge=0)] = Limits.drain_timeout_s


class PausesSection(Section):
    sentence_s: PauseSeconds | None = None
    paragraph_s: PauseSeconds | None = None


class OverflowSection(Section):
    to: Name
    voices: Annotated[
        dict[str, Name],
        BeforeValidator(
            lambda names: dict.fromkeys(map(str, names), "default") if isinstance(names, list) else names
        ),
    ] = {}


class TopLevel(Section):
    """The top level's plain values. Its maps and `SHARED_KEYS` are checked where they are used."""

    model_config = ConfigDict(extra="ignore")

    pipeline: Name | None = None
    model: Name | None = None
    async_chunk: bool = True
    scheduling: Literal["deadline", "fifo"] = "deadline"
    chunking: Literal["adaptive", "fixed"] = "adaptive"
    first_audio_budget_s: Seconds = Plan.first_audio_budget_s
    default_voice: str = ""
    voice_aliases: dict[str, str] = {}
    model_aliases: list[Name] = []
    voices_dir: Name | None = None
    lexicon: dict[str, Annotated[str, AfterValidator(_reading)]] = {}


STRUCTURE_KEYS = (
    "api_keys",
    "base_config",
    "connectors",
    "limits",
    "models",
    "overflow",
    "pauses",
    "platforms",
    "stages",
    "voices",
)
SHARED_KEYS = (
    "data_parallel_size",
    "distributed_executor_backend",
    "dtype",
    "enable_chunked_prefill",
    "enable_prefix_caching",
    "pipeline_parallel_size",
    "quantization",
    "trust_remote_code",
)
"""Stage keys that may also stand at the top level, for every stage."""


class Connector(Section):
    name: Literal["SharedMemoryConnector"] = "SharedMemoryConnector"
    extra: dict[str, Any] = {}


class ConnectorExtra(Section):
    codec_chunk_frames: Count | None = None
    initial_codec_chunk_frames: Index | None = None
    codec_left_context_frames: Index | None = None
    codec_max_chunk_frames: Count | None = None
    latent_chunk_size: Count | None = None
    initial_latent_chunk_size: Index | None = None
    latent_left_context: Index | None = None
    codec_streaming: bool | None = None
    codec_pre_lookahead_frames: Index | None = None
    codec_stream_scale_factor: float | None = None
    codec_vocab_size: Count | None = None
    connector_get_sleep_s: float | None = None
    connector_get_max_wait: float | None = None
    connector_get_max_wait_first_chunk: float | None = None
    shm_threshold_bytes: int | None = None


class Sampling(Section):
    """vLLM's `SamplingParams`. A pipeline's `sampling_keys` may add to them."""

    model_config = ConfigDict(extra="allow")

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: Share | None = None
    top_k: Annotated[int, Field(ge=-1)] | None = None
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None
    max_tokens: Count | None = None
    min_tokens: Index | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] | None = None
    repetition_penalty: Annotated[float, Field(gt=0)] | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop_token_ids: list[Index] | None = None
    ignore_eos: bool | None = None
    detokenize: bool | None = None
    skip_special_tokens: bool | None = None
    extra_args: Untyped = None


class EngineKeys(Section):
    """vLLM's engine arguments that may stand flat in a stage. Any other goes under `engine_extras`."""

    model_config = ConfigDict(extra="allow")

    max_num_seqs: Annotated[int, Field(ge=1, le=65536), WrapValidator(_rows)] | None = None
    """Or `AUTO`, which is also what leaving it out means."""
    max_model_len: Count | None = None
    max_num_batched_tokens: Count | None = None
    gpu_memory_utilization: Share | None = None
    kv_cache_memory_bytes: Size | None = None
    tensor_parallel_size: Annotated[int, Field(ge=1, le=64)] = 1
    enforce_eager: bool = False
    dtype: Dtype = "auto"
    hf_overrides: Untyped = None
    async_scheduling: bool | None = None
    attention_backend: str | None = None
    block_size: Count | None = None
    compilation_config: Untyped = None
    data_parallel_size: Count | None = None
    disable_hybrid_kv_cache_manager: bool | None = None
    distributed_executor_backend: str | None = None
    enable_chunked_prefill: bool | None = None
    enable_expert_parallel: bool | None = None
    enable_prefix_caching: bool | None = None
    kv_cache_dtype: str | None = None
    limit_mm_per_prompt: Untyped = None
    load_format: str | None = None
    mm_processor_cache_gb: Annotated[float, Field(ge=0)] | None = None
    moe_backend: str | None = None
    pipeline_parallel_size: Count | None = None
    quantization: str | None = None
    skip_mm_profiling: bool | None = None
    skip_tokenizer_init: bool | None = None
    tokenizer: str | None = None
    tokenizer_mode: str | None = None
    trust_remote_code: bool | None = None


class Stage(EngineKeys):
    engine: Literal["auto", "native", "vllm"] = "auto"
    kernels: Literal["auto", "triton", "torch"] = "auto"
    allow_tf32: bool = True
    model_runner: Untyped = None
    devices: Devices | None = None
    num_replicas: Annotated[int, Field(ge=1, le=256)] = 1
    env: Annotated[dict[str, str], AfterValidator(_variables)] = {}
    async_chunk: bool = True
    input_connectors: dict[str, str] = {}
    output_connectors: dict[str, str] = {}
    default_sampling_params: dict[str, Any] = {}
    default_pooling_params: dict[str, Any] = {}
    subtalker_sampling_params: dict[str, Any] = {}

    def engine_args(self) -> dict[str, Any]:
        names = self.model_fields_set & EngineKeys.model_fields.keys()
        written = self.model_dump(include=names - {"max_num_seqs"} if self.auto_rows else names)
        return written | guess_types(self.model_extra)

    @property
    def auto_rows(self) -> bool:
        return self.max_num_seqs in (None, AUTO)
