"""What a deploy file resolves to for one stage replica, and for the link between the stages."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class StageSettings:
    """One replica's settings, which the gateway sends and the model's loader is given. `None` means the
    model's own default."""

    pipeline: str
    model: str
    """A hub id, a folder or a file."""
    device: str = "cpu"
    """`cpu`, `cuda:N`, or `cuda:N,M` for tensor parallelism."""
    dtype: str | None = None
    """`float32`, `bfloat16` or `float16`. A CPU runs in float32 whatever this says."""
    engine: str = "native"
    """`native` or `vllm`; `auto` has been resolved."""
    streaming: bool = True
    """False under `async_chunk: false`: code2wav gets each segment whole."""
    scheduling: str = "deadline"
    """`deadline` or `fifo`."""
    max_num_seqs: int = 8
    """Rows in one step. More turns than this may be running; the others sit the step out."""
    auto_max_num_seqs: bool = False
    """The model sizes its steps from the device, and `max_num_seqs` is only a ceiling."""
    max_model_len: int | None = None
    max_num_batched_tokens: int | None = None
    memory_fraction: float = 0.4
    """Ceiling on weights and state, as a share of the device's memory (of RAM on a CPU)."""
    kv_cache_memory_bytes: int | None = None
    enforce_eager: bool = False
    kernels: str = "auto"
    """`triton` or `torch`; `auto` takes each Triton kernel that proves right and faster on the device."""
    allow_tf32: bool = True
    """Float32 parts that keep 50 dB in TF32 may use it."""
    tensor_parallel_size: int = 1
    sampling: dict[str, Any] = field(default_factory=dict)
    """The stage's `default_sampling_params`."""
    options: dict[str, Any] = field(default_factory=dict)
    """The model's own settings, from `hf_overrides`. Both stages get those of both."""
    engine_args: dict[str, Any] = field(default_factory=dict)
    """Every vLLM engine key of the stage as written, `engine_extras` included."""
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ChunkPlan:
    """The sizes, in frames, of the chunks that the gateway sends to code2wav."""

    initial_frames: int
    """Audio in a turn's first chunk. That chunk also carries the decoder's lookahead."""
    frames: int
    left_context_frames: int
    max_frames: int | None = None
    streaming: bool = True
    """False sends each segment as one chunk."""
    adaptive: bool = True
