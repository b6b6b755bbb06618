from legato.v1 import text_pb2 as _text_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ReplicaState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REPLICA_STATE_UNSPECIFIED: _ClassVar[ReplicaState]
    REPLICA_STATE_STARTING: _ClassVar[ReplicaState]
    REPLICA_STATE_READY: _ClassVar[ReplicaState]
    REPLICA_STATE_DRAINING: _ClassVar[ReplicaState]

class Finish(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FINISH_UNSPECIFIED: _ClassVar[Finish]
    FINISH_STOPPED: _ClassVar[Finish]
    FINISH_CAPPED: _ClassVar[Finish]
REPLICA_STATE_UNSPECIFIED: ReplicaState
REPLICA_STATE_STARTING: ReplicaState
REPLICA_STATE_READY: ReplicaState
REPLICA_STATE_DRAINING: ReplicaState
FINISH_UNSPECIFIED: Finish
FINISH_STOPPED: Finish
FINISH_CAPPED: Finish

class Tensor(_message.Message):
    __slots__ = ("dtype", "shape", "data")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Frames(_message.Message):
    __slots__ = ("tokens", "latents")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    LATENTS_FIELD_NUMBER: _ClassVar[int]
    tokens: Tensor
    latents: Tensor
    def __init__(self, tokens: _Optional[_Union[Tensor, _Mapping]] = ..., latents: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class Conditioning(_message.Message):
    __slots__ = ("arrays",)
    class ArraysEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...
    ARRAYS_FIELD_NUMBER: _ClassVar[int]
    arrays: _containers.MessageMap[str, Tensor]
    def __init__(self, arrays: _Optional[_Mapping[str, Tensor]] = ...) -> None: ...

class StageSettings(_message.Message):
    __slots__ = ("pipeline", "model", "device", "dtype", "engine", "streaming", "scheduling", "max_num_seqs", "max_model_len", "max_num_batched_tokens", "memory_fraction", "kv_cache_memory_bytes", "enforce_eager", "tensor_parallel_size", "sampling_json", "options_json", "engine_args_json", "env", "auto_max_num_seqs", "kernels", "allow_tf32")
    class EnvEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    STREAMING_FIELD_NUMBER: _ClassVar[int]
    SCHEDULING_FIELD_NUMBER: _ClassVar[int]
    MAX_NUM_SEQS_FIELD_NUMBER: _ClassVar[int]
    MAX_MODEL_LEN_FIELD_NUMBER: _ClassVar[int]
    MAX_NUM_BATCHED_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FRACTION_FIELD_NUMBER: _ClassVar[int]
    KV_CACHE_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    ENFORCE_EAGER_FIELD_NUMBER: _ClassVar[int]
    TENSOR_PARALLEL_SIZE_FIELD_NUMBER: _ClassVar[int]
    SAMPLING_JSON_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    ENGINE_ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    AUTO_MAX_NUM_SEQS_FIELD_NUMBER: _ClassVar[int]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    ALLOW_TF32_FIELD_NUMBER: _ClassVar[int]
    pipeline: str
    model: str
    device: str
    dtype: str
    engine: str
    streaming: bool
    scheduling: str
    max_num_seqs: int
    max_model_len: int
    max_num_batched_tokens: int
    memory_fraction: float
    kv_cache_memory_bytes: int
    enforce_eager: bool
    tensor_parallel_size: int
    sampling_json: str
    options_json: str
    engine_args_json: str
    env: _containers.ScalarMap[str, str]
    auto_max_num_seqs: bool
    kernels: str
    allow_tf32: bool
    def __init__(self, pipeline: _Optional[str] = ..., model: _Optional[str] = ..., device: _Optional[str] = ..., dtype: _Optional[str] = ..., engine: _Optional[str] = ..., streaming: bool = ..., scheduling: _Optional[str] = ..., max_num_seqs: _Optional[int] = ..., max_model_len: _Optional[int] = ..., max_num_batched_tokens: _Optional[int] = ..., memory_fraction: _Optional[float] = ..., kv_cache_memory_bytes: _Optional[int] = ..., enforce_eager: bool = ..., tensor_parallel_size: _Optional[int] = ..., sampling_json: _Optional[str] = ..., options_json: _Optional[str] = ..., engine_args_json: _Optional[str] = ..., env: _Optional[_Mapping[str, str]] = ..., auto_max_num_seqs: bool = ..., kernels: _Optional[str] = ..., allow_tf32: bool = ...) -> None: ...

class FrameSpec(_message.Message):
    __slots__ = ("token_width", "latent_width", "sample_rate", "samples_per_frame", "lookahead", "reach", "alignment", "vocab_size", "whole_segments")
    TOKEN_WIDTH_FIELD_NUMBER: _ClassVar[int]
    LATENT_WIDTH_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATE_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_PER_FRAME_FIELD_NUMBER: _ClassVar[int]
    LOOKAHEAD_FIELD_NUMBER: _ClassVar[int]
    REACH_FIELD_NUMBER: _ClassVar[int]
    ALIGNMENT_FIELD_NUMBER: _ClassVar[int]
    VOCAB_SIZE_FIELD_NUMBER: _ClassVar[int]
    WHOLE_SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    token_width: int
    latent_width: int
    sample_rate: int
    samples_per_frame: float
    lookahead: int
    reach: int
    alignment: int
    vocab_size: int
    whole_segments: bool
    def __init__(self, token_width: _Optional[int] = ..., latent_width: _Optional[int] = ..., sample_rate: _Optional[int] = ..., samples_per_frame: _Optional[float] = ..., lookahead: _Optional[int] = ..., reach: _Optional[int] = ..., alignment: _Optional[int] = ..., vocab_size: _Optional[int] = ..., whole_segments: bool = ...) -> None: ...

class Capabilities(_message.Message):
    __slots__ = ("max_segment_chars", "voices", "open_voice_names", "max_speaker_clips", "needs_reference", "speaker_embedding_width", "instructions", "native_speed", "params", "audio_params", "tags", "language", "segment_gap_s", "invents_voice", "text", "fastest_native_speed", "languages", "voice_languages", "refused_voices", "blends_voices")
    class VoiceLanguagesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class RefusedVoicesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    MAX_SEGMENT_CHARS_FIELD_NUMBER: _ClassVar[int]
    VOICES_FIELD_NUMBER: _ClassVar[int]
    OPEN_VOICE_NAMES_FIELD_NUMBER: _ClassVar[int]
    MAX_SPEAKER_CLIPS_FIELD_NUMBER: _ClassVar[int]
    NEEDS_REFERENCE_FIELD_NUMBER: _ClassVar[int]
    SPEAKER_EMBEDDING_WIDTH_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    NATIVE_SPEED_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    AUDIO_PARAMS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_GAP_S_FIELD_NUMBER: _ClassVar[int]
    INVENTS_VOICE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FASTEST_NATIVE_SPEED_FIELD_NUMBER: _ClassVar[int]
    LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    VOICE_LANGUAGES_FIELD_NUMBER: _ClassVar[int]
    REFUSED_VOICES_FIELD_NUMBER: _ClassVar[int]
    BLENDS_VOICES_FIELD_NUMBER: _ClassVar[int]
    max_segment_chars: int
    voices: _containers.RepeatedScalarFieldContainer[str]
    open_voice_names: bool
    max_speaker_clips: int
    needs_reference: bool
    speaker_embedding_width: int
    instructions: bool
    native_speed: bool
    params: _containers.RepeatedScalarFieldContainer[str]
    audio_params: _containers.RepeatedScalarFieldContainer[str]
    tags: _containers.RepeatedScalarFieldContainer[str]
    language: str
    segment_gap_s: float
    invents_voice: bool
    text: _text_pb2.TextNeeds
    fastest_native_speed: float
    languages: _containers.RepeatedScalarFieldContainer[str]
    voice_languages: _containers.ScalarMap[str, str]
    refused_voices: _containers.ScalarMap[str, str]
    blends_voices: bool
    def __init__(self, max_segment_chars: _Optional[int] = ..., voices: _Optional[_Iterable[str]] = ..., open_voice_names: bool = ..., max_speaker_clips: _Optional[int] = ..., needs_reference: bool = ..., speaker_embedding_width: _Optional[int] = ..., instructions: bool = ..., native_speed: bool = ..., params: _Optional[_Iterable[str]] = ..., audio_params: _Optional[_Iterable[str]] = ..., tags: _Optional[_Iterable[str]] = ..., language: _Optional[str] = ..., segment_gap_s: _Optional[float] = ..., invents_voice: bool = ..., text: _Optional[_Union[_text_pb2.TextNeeds, _Mapping]] = ..., fastest_native_speed: _Optional[float] = ..., languages: _Optional[_Iterable[str]] = ..., voice_languages: _Optional[_Mapping[str, str]] = ..., refused_voices: _Optional[_Mapping[str, str]] = ..., blends_voices: bool = ...) -> None: ...

class ConfigureRequest(_message.Message):
    __slots__ = ("stage", "settings", "planned_devices", "voices", "model_id")
    class VoicesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: VoiceModel
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[VoiceModel, _Mapping]] = ...) -> None: ...
    STAGE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    PLANNED_DEVICES_FIELD_NUMBER: _ClassVar[int]
    VOICES_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    stage: str
    settings: StageSettings
    planned_devices: _containers.RepeatedScalarFieldContainer[str]
    voices: _containers.MessageMap[str, VoiceModel]
    model_id: str
    def __init__(self, stage: _Optional[str] = ..., settings: _Optional[_Union[StageSettings, _Mapping]] = ..., planned_devices: _Optional[_Iterable[str]] = ..., voices: _Optional[_Mapping[str, VoiceModel]] = ..., model_id: _Optional[str] = ...) -> None: ...

class VoiceModel(_message.Message):
    __slots__ = ("model", "options_json")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_JSON_FIELD_NUMBER: _ClassVar[int]
    model: str
    options_json: str
    def __init__(self, model: _Optional[str] = ..., options_json: _Optional[str] = ...) -> None: ...

class ConfigureResponse(_message.Message):
    __slots__ = ("configuration_id", "capabilities", "spec")
    CONFIGURATION_ID_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    configuration_id: str
    capabilities: Capabilities
    spec: FrameSpec
    def __init__(self, configuration_id: _Optional[str] = ..., capabilities: _Optional[_Union[Capabilities, _Mapping]] = ..., spec: _Optional[_Union[FrameSpec, _Mapping]] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("frames", "voice")
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    VOICE_FIELD_NUMBER: _ClassVar[int]
    frames: Frames
    voice: Conditioning
    def __init__(self, frames: _Optional[_Union[Frames, _Mapping]] = ..., voice: _Optional[_Union[Conditioning, _Mapping]] = ...) -> None: ...

class WarmUpRequest(_message.Message):
    __slots__ = ("spec", "sample", "model_id")
    SPEC_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    spec: FrameSpec
    sample: Sample
    model_id: str
    def __init__(self, spec: _Optional[_Union[FrameSpec, _Mapping]] = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., model_id: _Optional[str] = ...) -> None: ...

class WarmUpResponse(_message.Message):
    __slots__ = ("sample",)
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    sample: Sample
    def __init__(self, sample: _Optional[_Union[Sample, _Mapping]] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ("state", "configuration_id", "device_id", "streams", "load", "batched_cost", "wait_s", "busy", "costs", "cost_error", "others", "voice_costs", "pressed", "slot_memory", "others_offline")
    class VoiceCostsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Costs
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Costs, _Mapping]] = ...) -> None: ...
    STATE_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATION_ID_FIELD_NUMBER: _ClassVar[int]
    DEVICE_ID_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    BATCHED_COST_FIELD_NUMBER: _ClassVar[int]
    WAIT_S_FIELD_NUMBER: _ClassVar[int]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    COSTS_FIELD_NUMBER: _ClassVar[int]
    COST_ERROR_FIELD_NUMBER: _ClassVar[int]
    OTHERS_FIELD_NUMBER: _ClassVar[int]
    VOICE_COSTS_FIELD_NUMBER: _ClassVar[int]
    PRESSED_FIELD_NUMBER: _ClassVar[int]
    SLOT_MEMORY_FIELD_NUMBER: _ClassVar[int]
    OTHERS_OFFLINE_FIELD_NUMBER: _ClassVar[int]
    state: ReplicaState
    configuration_id: str
    device_id: str
    streams: int
    load: float
    batched_cost: float
    wait_s: float
    busy: float
    costs: Costs
    cost_error: float
    others: _containers.RepeatedCompositeFieldContainer[Demand]
    voice_costs: _containers.MessageMap[str, Costs]
    pressed: bool
    slot_memory: float
    others_offline: int
    def __init__(self, state: _Optional[_Union[ReplicaState, str]] = ..., configuration_id: _Optional[str] = ..., device_id: _Optional[str] = ..., streams: _Optional[int] = ..., load: _Optional[float] = ..., batched_cost: _Optional[float] = ..., wait_s: _Optional[float] = ..., busy: _Optional[float] = ..., costs: _Optional[_Union[Costs, _Mapping]] = ..., cost_error: _Optional[float] = ..., others: _Optional[_Iterable[_Union[Demand, _Mapping]]] = ..., voice_costs: _Optional[_Mapping[str, Costs]] = ..., pressed: bool = ..., slot_memory: _Optional[float] = ..., others_offline: _Optional[int] = ...) -> None: ...

class Costs(_message.Message):
    __slots__ = ("fixed_s", "per_audio", "per_start", "quantum_s", "max_rows", "block_s", "autoregressive")
    FIXED_S_FIELD_NUMBER: _ClassVar[int]
    PER_AUDIO_FIELD_NUMBER: _ClassVar[int]
    PER_START_FIELD_NUMBER: _ClassVar[int]
    QUANTUM_S_FIELD_NUMBER: _ClassVar[int]
    MAX_ROWS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_S_FIELD_NUMBER: _ClassVar[int]
    AUTOREGRESSIVE_FIELD_NUMBER: _ClassVar[int]
    fixed_s: float
    per_audio: float
    per_start: float
    quantum_s: float
    max_rows: int
    block_s: float
    autoregressive: bool
    def __init__(self, fixed_s: _Optional[float] = ..., per_audio: _Optional[float] = ..., per_start: _Optional[float] = ..., quantum_s: _Optional[float] = ..., max_rows: _Optional[int] = ..., block_s: _Optional[float] = ..., autoregressive: bool = ...) -> None: ...

class Neighbour(_message.Message):
    __slots__ = ("costs", "busy", "pressed")
    COSTS_FIELD_NUMBER: _ClassVar[int]
    BUSY_FIELD_NUMBER: _ClassVar[int]
    PRESSED_FIELD_NUMBER: _ClassVar[int]
    costs: Costs
    busy: float
    pressed: bool
    def __init__(self, costs: _Optional[_Union[Costs, _Mapping]] = ..., busy: _Optional[float] = ..., pressed: bool = ...) -> None: ...

class Demand(_message.Message):
    __slots__ = ("audio_s", "share_after", "slack_s", "prefill_s", "playback_rate", "weight")
    AUDIO_S_FIELD_NUMBER: _ClassVar[int]
    SHARE_AFTER_FIELD_NUMBER: _ClassVar[int]
    SLACK_S_FIELD_NUMBER: _ClassVar[int]
    PREFILL_S_FIELD_NUMBER: _ClassVar[int]
    PLAYBACK_RATE_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    audio_s: float
    share_after: float
    slack_s: float
    prefill_s: float
    playback_rate: float
    weight: float
    def __init__(self, audio_s: _Optional[float] = ..., share_after: _Optional[float] = ..., slack_s: _Optional[float] = ..., prefill_s: _Optional[float] = ..., playback_rate: _Optional[float] = ..., weight: _Optional[float] = ...) -> None: ...

class Pace(_message.Message):
    __slots__ = ("slack_s", "playing", "remaining_s", "share_after")
    SLACK_S_FIELD_NUMBER: _ClassVar[int]
    PLAYING_FIELD_NUMBER: _ClassVar[int]
    REMAINING_S_FIELD_NUMBER: _ClassVar[int]
    SHARE_AFTER_FIELD_NUMBER: _ClassVar[int]
    slack_s: float
    playing: bool
    remaining_s: float
    share_after: float
    def __init__(self, slack_s: _Optional[float] = ..., playing: bool = ..., remaining_s: _Optional[float] = ..., share_after: _Optional[float] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ("request_id", "configuration_id", "pace", "voice_name", "voice_key", "offline", "resumed", "first_segment_s", "playback_rate", "model_id", "traceparent")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    CONFIGURATION_ID_FIELD_NUMBER: _ClassVar[int]
    PACE_FIELD_NUMBER: _ClassVar[int]
    VOICE_NAME_FIELD_NUMBER: _ClassVar[int]
    VOICE_KEY_FIELD_NUMBER: _ClassVar[int]
    OFFLINE_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEGMENT_S_FIELD_NUMBER: _ClassVar[int]
    PLAYBACK_RATE_FIELD_NUMBER: _ClassVar[int]
    MODEL_ID_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    configuration_id: str
    pace: Pace
    voice_name: str
    voice_key: str
    offline: bool
    resumed: bool
    first_segment_s: float
    playback_rate: float
    model_id: str
    traceparent: str
    def __init__(self, request_id: _Optional[str] = ..., configuration_id: _Optional[str] = ..., pace: _Optional[_Union[Pace, _Mapping]] = ..., voice_name: _Optional[str] = ..., voice_key: _Optional[str] = ..., offline: bool = ..., resumed: bool = ..., first_segment_s: _Optional[float] = ..., playback_rate: _Optional[float] = ..., model_id: _Optional[str] = ..., traceparent: _Optional[str] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("needs_voice",)
    NEEDS_VOICE_FIELD_NUMBER: _ClassVar[int]
    needs_voice: bool
    def __init__(self, needs_voice: bool = ...) -> None: ...

class Clip(_message.Message):
    __slots__ = ("samples", "sample_rate", "transcript", "role")
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATE_FIELD_NUMBER: _ClassVar[int]
    TRANSCRIPT_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    samples: Tensor
    sample_rate: int
    transcript: str
    role: str
    def __init__(self, samples: _Optional[_Union[Tensor, _Mapping]] = ..., sample_rate: _Optional[int] = ..., transcript: _Optional[str] = ..., role: _Optional[str] = ...) -> None: ...

class PrepareVoiceRequest(_message.Message):
    __slots__ = ("configuration_id", "voice_key", "clips", "speaker_embedding")
    CONFIGURATION_ID_FIELD_NUMBER: _ClassVar[int]
    VOICE_KEY_FIELD_NUMBER: _ClassVar[int]
    CLIPS_FIELD_NUMBER: _ClassVar[int]
    SPEAKER_EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    configuration_id: str
    voice_key: str
    clips: _containers.RepeatedCompositeFieldContainer[Clip]
    speaker_embedding: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, configuration_id: _Optional[str] = ..., voice_key: _Optional[str] = ..., clips: _Optional[_Iterable[_Union[Clip, _Mapping]]] = ..., speaker_embedding: _Optional[_Iterable[float]] = ...) -> None: ...

class PrepareVoiceResponse(_message.Message):
    __slots__ = ("talker", "decoder")
    TALKER_FIELD_NUMBER: _ClassVar[int]
    DECODER_FIELD_NUMBER: _ClassVar[int]
    talker: Conditioning
    decoder: Conditioning
    def __init__(self, talker: _Optional[_Union[Conditioning, _Mapping]] = ..., decoder: _Optional[_Union[Conditioning, _Mapping]] = ...) -> None: ...

class Credit(_message.Message):
    __slots__ = ("segment", "frames", "pace", "spare_frames")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    PACE_FIELD_NUMBER: _ClassVar[int]
    SPARE_FRAMES_FIELD_NUMBER: _ClassVar[int]
    segment: int
    frames: int
    pace: Pace
    spare_frames: int
    def __init__(self, segment: _Optional[int] = ..., frames: _Optional[int] = ..., pace: _Optional[_Union[Pace, _Mapping]] = ..., spare_frames: _Optional[int] = ...) -> None: ...

class TalkSegment(_message.Message):
    __slots__ = ("credit", "text", "seed", "instructions", "speed", "max_frames", "params_json", "expected_s", "resume", "stream_seed", "language", "verbatim")
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    SPEED_FIELD_NUMBER: _ClassVar[int]
    MAX_FRAMES_FIELD_NUMBER: _ClassVar[int]
    PARAMS_JSON_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_S_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    STREAM_SEED_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_FIELD_NUMBER: _ClassVar[int]
    credit: Credit
    text: str
    seed: int
    instructions: str
    speed: float
    max_frames: int
    params_json: str
    expected_s: float
    resume: Frames
    stream_seed: int
    language: str
    verbatim: bool
    def __init__(self, credit: _Optional[_Union[Credit, _Mapping]] = ..., text: _Optional[str] = ..., seed: _Optional[int] = ..., instructions: _Optional[str] = ..., speed: _Optional[float] = ..., max_frames: _Optional[int] = ..., params_json: _Optional[str] = ..., expected_s: _Optional[float] = ..., resume: _Optional[_Union[Frames, _Mapping]] = ..., stream_seed: _Optional[int] = ..., language: _Optional[str] = ..., verbatim: bool = ...) -> None: ...

class TextTiming(_message.Message):
    __slots__ = ("text_start", "text_end", "start_frame", "end_frame")
    TEXT_START_FIELD_NUMBER: _ClassVar[int]
    TEXT_END_FIELD_NUMBER: _ClassVar[int]
    START_FRAME_FIELD_NUMBER: _ClassVar[int]
    END_FRAME_FIELD_NUMBER: _ClassVar[int]
    text_start: int
    text_end: int
    start_frame: int
    end_frame: int
    def __init__(self, text_start: _Optional[int] = ..., text_end: _Optional[int] = ..., start_frame: _Optional[int] = ..., end_frame: _Optional[int] = ...) -> None: ...

class Spoken(_message.Message):
    __slots__ = ("segment", "frame_offset", "frames", "finish", "timings")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    FRAME_OFFSET_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    FINISH_FIELD_NUMBER: _ClassVar[int]
    TIMINGS_FIELD_NUMBER: _ClassVar[int]
    segment: int
    frame_offset: int
    frames: Frames
    finish: Finish
    timings: _containers.RepeatedCompositeFieldContainer[TextTiming]
    def __init__(self, segment: _Optional[int] = ..., frame_offset: _Optional[int] = ..., frames: _Optional[_Union[Frames, _Mapping]] = ..., finish: _Optional[_Union[Finish, str]] = ..., timings: _Optional[_Iterable[_Union[TextTiming, _Mapping]]] = ...) -> None: ...

class DecodeSegment(_message.Message):
    __slots__ = ("segment", "seed", "expected_frames")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    segment: int
    seed: int
    expected_frames: int
    def __init__(self, segment: _Optional[int] = ..., seed: _Optional[int] = ..., expected_frames: _Optional[int] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("segment", "frame_offset", "left_context", "frames", "last", "sample_offset", "pace")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    FRAME_OFFSET_FIELD_NUMBER: _ClassVar[int]
    LEFT_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_OFFSET_FIELD_NUMBER: _ClassVar[int]
    PACE_FIELD_NUMBER: _ClassVar[int]
    segment: int
    frame_offset: int
    left_context: Frames
    frames: Frames
    last: bool
    sample_offset: int
    pace: Pace
    def __init__(self, segment: _Optional[int] = ..., frame_offset: _Optional[int] = ..., left_context: _Optional[_Union[Frames, _Mapping]] = ..., frames: _Optional[_Union[Frames, _Mapping]] = ..., last: bool = ..., sample_offset: _Optional[int] = ..., pace: _Optional[_Union[Pace, _Mapping]] = ...) -> None: ...

class Decoded(_message.Message):
    __slots__ = ("segment", "sample_offset", "pcm", "chunk_done", "wanted_frames")
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_OFFSET_FIELD_NUMBER: _ClassVar[int]
    PCM_FIELD_NUMBER: _ClassVar[int]
    CHUNK_DONE_FIELD_NUMBER: _ClassVar[int]
    WANTED_FRAMES_FIELD_NUMBER: _ClassVar[int]
    segment: int
    sample_offset: int
    pcm: bytes
    chunk_done: bool
    wanted_frames: int
    def __init__(self, segment: _Optional[int] = ..., sample_offset: _Optional[int] = ..., pcm: _Optional[bytes] = ..., chunk_done: bool = ..., wanted_frames: _Optional[int] = ...) -> None: ...

class Close(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Failure(_message.Message):
    __slots__ = ("kind", "message", "param", "retry_after_s")
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    PARAM_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_S_FIELD_NUMBER: _ClassVar[int]
    kind: str
    message: str
    param: str
    retry_after_s: float
    def __init__(self, kind: _Optional[str] = ..., message: _Optional[str] = ..., param: _Optional[str] = ..., retry_after_s: _Optional[float] = ...) -> None: ...

class Command(_message.Message):
    __slots__ = ("turn", "open", "voice", "talk", "credit", "decode", "chunk", "close", "neighbour", "ping")
    TURN_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    VOICE_FIELD_NUMBER: _ClassVar[int]
    TALK_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    DECODE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOUR_FIELD_NUMBER: _ClassVar[int]
    PING_FIELD_NUMBER: _ClassVar[int]
    turn: int
    open: Open
    voice: Conditioning
    talk: TalkSegment
    credit: Credit
    decode: DecodeSegment
    chunk: Chunk
    close: Close
    neighbour: Neighbour
    ping: float
    def __init__(self, turn: _Optional[int] = ..., open: _Optional[_Union[Open, _Mapping]] = ..., voice: _Optional[_Union[Conditioning, _Mapping]] = ..., talk: _Optional[_Union[TalkSegment, _Mapping]] = ..., credit: _Optional[_Union[Credit, _Mapping]] = ..., decode: _Optional[_Union[DecodeSegment, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., close: _Optional[_Union[Close, _Mapping]] = ..., neighbour: _Optional[_Union[Neighbour, _Mapping]] = ..., ping: _Optional[float] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("turn", "opened", "spoken", "decoded", "failure", "status", "pong", "other_turn", "awaits_memory")
    TURN_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    SPOKEN_FIELD_NUMBER: _ClassVar[int]
    DECODED_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    PONG_FIELD_NUMBER: _ClassVar[int]
    OTHER_TURN_FIELD_NUMBER: _ClassVar[int]
    AWAITS_MEMORY_FIELD_NUMBER: _ClassVar[int]
    turn: int
    opened: Opened
    spoken: Spoken
    decoded: Decoded
    failure: Failure
    status: Status
    pong: float
    other_turn: Demand
    awaits_memory: bool
    def __init__(self, turn: _Optional[int] = ..., opened: _Optional[_Union[Opened, _Mapping]] = ..., spoken: _Optional[_Union[Spoken, _Mapping]] = ..., decoded: _Optional[_Union[Decoded, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., status: _Optional[_Union[Status, _Mapping]] = ..., pong: _Optional[float] = ..., other_turn: _Optional[_Union[Demand, _Mapping]] = ..., awaits_memory: bool = ...) -> None: ...

class ExchangeRequest(_message.Message):
    __slots__ = ("commands",)
    COMMANDS_FIELD_NUMBER: _ClassVar[int]
    commands: _containers.RepeatedCompositeFieldContainer[Command]
    def __init__(self, commands: _Optional[_Iterable[_Union[Command, _Mapping]]] = ...) -> None: ...

class ExchangeResponse(_message.Message):
    __slots__ = ("replies",)
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    def __init__(self, replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ...) -> None: ...
