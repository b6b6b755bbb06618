from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_UNSPECIFIED: _ClassVar[Encoding]
    ENCODING_PCM: _ClassVar[Encoding]
    ENCODING_WAV: _ClassVar[Encoding]
    ENCODING_MP3: _ClassVar[Encoding]
    ENCODING_OPUS: _ClassVar[Encoding]
    ENCODING_AAC: _ClassVar[Encoding]
    ENCODING_FLAC: _ClassVar[Encoding]
    ENCODING_MULAW: _ClassVar[Encoding]
    ENCODING_ALAW: _ClassVar[Encoding]

class Split(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SPLIT_UNSPECIFIED: _ClassVar[Split]
    SPLIT_SENTENCE: _ClassVar[Split]
    SPLIT_CLAUSE: _ClassVar[Split]
    SPLIT_NONE: _ClassVar[Split]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_COMPLETE: _ClassVar[Outcome]
    OUTCOME_CAPPED: _ClassVar[Outcome]
    OUTCOME_CANCELLED: _ClassVar[Outcome]
ENCODING_UNSPECIFIED: Encoding
ENCODING_PCM: Encoding
ENCODING_WAV: Encoding
ENCODING_MP3: Encoding
ENCODING_OPUS: Encoding
ENCODING_AAC: Encoding
ENCODING_FLAC: Encoding
ENCODING_MULAW: Encoding
ENCODING_ALAW: Encoding
SPLIT_UNSPECIFIED: Split
SPLIT_SENTENCE: Split
SPLIT_CLAUSE: Split
SPLIT_NONE: Split
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_COMPLETE: Outcome
OUTCOME_CAPPED: Outcome
OUTCOME_CANCELLED: Outcome

class AudioFormat(_message.Message):
    __slots__ = ("encoding", "sample_rate")
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATE_FIELD_NUMBER: _ClassVar[int]
    encoding: Encoding
    sample_rate: int
    def __init__(self, encoding: _Optional[_Union[Encoding, str]] = ..., sample_rate: _Optional[int] = ...) -> None: ...

class Reference(_message.Message):
    __slots__ = ("audio", "transcript")
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    TRANSCRIPT_FIELD_NUMBER: _ClassVar[int]
    audio: bytes
    transcript: str
    def __init__(self, audio: _Optional[bytes] = ..., transcript: _Optional[str] = ...) -> None: ...

class SpeechOptions(_message.Message):
    __slots__ = ("voice", "references", "speaker_embedding", "instructions", "speed", "seed", "format", "max_new_tokens", "extra_params", "split", "verbatim", "whole_file", "startup_buffer_s", "first_audio_budget_s", "initial_chunk_frames", "language", "word_timestamps", "model", "overflow")
    VOICE_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    SPEAKER_EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    SPEED_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    MAX_NEW_TOKENS_FIELD_NUMBER: _ClassVar[int]
    EXTRA_PARAMS_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    VERBATIM_FIELD_NUMBER: _ClassVar[int]
    WHOLE_FILE_FIELD_NUMBER: _ClassVar[int]
    STARTUP_BUFFER_S_FIELD_NUMBER: _ClassVar[int]
    FIRST_AUDIO_BUDGET_S_FIELD_NUMBER: _ClassVar[int]
    INITIAL_CHUNK_FRAMES_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    WORD_TIMESTAMPS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    OVERFLOW_FIELD_NUMBER: _ClassVar[int]
    voice: str
    references: _containers.RepeatedCompositeFieldContainer[Reference]
    speaker_embedding: _containers.RepeatedScalarFieldContainer[float]
    instructions: str
    speed: float
    seed: int
    format: AudioFormat
    max_new_tokens: int
    extra_params: _struct_pb2.Struct
    split: Split
    verbatim: bool
    whole_file: bool
    startup_buffer_s: float
    first_audio_budget_s: float
    initial_chunk_frames: int
    language: str
    word_timestamps: bool
    model: str
    overflow: bool
    def __init__(self, voice: _Optional[str] = ..., references: _Optional[_Iterable[_Union[Reference, _Mapping]]] = ..., speaker_embedding: _Optional[_Iterable[float]] = ..., instructions: _Optional[str] = ..., speed: _Optional[float] = ..., seed: _Optional[int] = ..., format: _Optional[_Union[AudioFormat, _Mapping]] = ..., max_new_tokens: _Optional[int] = ..., extra_params: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ..., split: _Optional[_Union[Split, str]] = ..., verbatim: bool = ..., whole_file: bool = ..., startup_buffer_s: _Optional[float] = ..., first_audio_budget_s: _Optional[float] = ..., initial_chunk_frames: _Optional[int] = ..., language: _Optional[str] = ..., word_timestamps: bool = ..., model: _Optional[str] = ..., overflow: bool = ...) -> None: ...

class Audio(_message.Message):
    __slots__ = ("data", "format", "sample_offset", "segment", "model")
    DATA_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_OFFSET_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    format: AudioFormat
    sample_offset: int
    segment: int
    model: str
    def __init__(self, data: _Optional[bytes] = ..., format: _Optional[_Union[AudioFormat, _Mapping]] = ..., sample_offset: _Optional[int] = ..., segment: _Optional[int] = ..., model: _Optional[str] = ...) -> None: ...

class Flushed(_message.Message):
    __slots__ = ("dropped_chars",)
    DROPPED_CHARS_FIELD_NUMBER: _ClassVar[int]
    dropped_chars: int
    def __init__(self, dropped_chars: _Optional[int] = ...) -> None: ...

class Interrupted(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Word(_message.Message):
    __slots__ = ("text", "start_s", "end_s", "text_start", "text_end", "estimated")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_S_FIELD_NUMBER: _ClassVar[int]
    END_S_FIELD_NUMBER: _ClassVar[int]
    TEXT_START_FIELD_NUMBER: _ClassVar[int]
    TEXT_END_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_FIELD_NUMBER: _ClassVar[int]
    text: str
    start_s: float
    end_s: float
    text_start: int
    text_end: int
    estimated: bool
    def __init__(self, text: _Optional[str] = ..., start_s: _Optional[float] = ..., end_s: _Optional[float] = ..., text_start: _Optional[int] = ..., text_end: _Optional[int] = ..., estimated: bool = ...) -> None: ...

class Words(_message.Message):
    __slots__ = ("words",)
    WORDS_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedCompositeFieldContainer[Word]
    def __init__(self, words: _Optional[_Iterable[_Union[Word, _Mapping]]] = ...) -> None: ...

class Finished(_message.Message):
    __slots__ = ("outcome", "samples", "seed", "request_id", "dropped_chars", "model")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    DROPPED_CHARS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    samples: int
    seed: int
    request_id: str
    dropped_chars: int
    model: str
    def __init__(self, outcome: _Optional[_Union[Outcome, str]] = ..., samples: _Optional[int] = ..., seed: _Optional[int] = ..., request_id: _Optional[str] = ..., dropped_chars: _Optional[int] = ..., model: _Optional[str] = ...) -> None: ...

class SynthesizeRequest(_message.Message):
    __slots__ = ("text", "options")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    text: str
    options: SpeechOptions
    def __init__(self, text: _Optional[str] = ..., options: _Optional[_Union[SpeechOptions, _Mapping]] = ...) -> None: ...

class SynthesizeResponse(_message.Message):
    __slots__ = ("audio", "finished", "words")
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    audio: Audio
    finished: Finished
    words: Words
    def __init__(self, audio: _Optional[_Union[Audio, _Mapping]] = ..., finished: _Optional[_Union[Finished, _Mapping]] = ..., words: _Optional[_Union[Words, _Mapping]] = ...) -> None: ...

class Flush(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Cancel(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Interrupt(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class End(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SynthesizeLiveRequest(_message.Message):
    __slots__ = ("options", "text", "flush", "cancel", "end", "interrupt")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FLUSH_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    INTERRUPT_FIELD_NUMBER: _ClassVar[int]
    options: SpeechOptions
    text: str
    flush: Flush
    cancel: Cancel
    end: End
    interrupt: Interrupt
    def __init__(self, options: _Optional[_Union[SpeechOptions, _Mapping]] = ..., text: _Optional[str] = ..., flush: _Optional[_Union[Flush, _Mapping]] = ..., cancel: _Optional[_Union[Cancel, _Mapping]] = ..., end: _Optional[_Union[End, _Mapping]] = ..., interrupt: _Optional[_Union[Interrupt, _Mapping]] = ...) -> None: ...

class SynthesizeLiveResponse(_message.Message):
    __slots__ = ("audio", "finished", "flushed", "interrupted", "words")
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    FLUSHED_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    audio: Audio
    finished: Finished
    flushed: Flushed
    interrupted: Interrupted
    words: Words
    def __init__(self, audio: _Optional[_Union[Audio, _Mapping]] = ..., finished: _Optional[_Union[Finished, _Mapping]] = ..., flushed: _Optional[_Union[Flushed, _Mapping]] = ..., interrupted: _Optional[_Union[Interrupted, _Mapping]] = ..., words: _Optional[_Union[Words, _Mapping]] = ...) -> None: ...

class GetInfoRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class GetInfoResponse(_message.Message):
    __slots__ = ("version", "pipeline", "model", "sample_rate", "max_text_chars", "can_clone", "needs_reference", "takes_instructions", "extra_params", "models")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATE_FIELD_NUMBER: _ClassVar[int]
    MAX_TEXT_CHARS_FIELD_NUMBER: _ClassVar[int]
    CAN_CLONE_FIELD_NUMBER: _ClassVar[int]
    NEEDS_REFERENCE_FIELD_NUMBER: _ClassVar[int]
    TAKES_INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    EXTRA_PARAMS_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    version: str
    pipeline: str
    model: str
    sample_rate: int
    max_text_chars: int
    can_clone: bool
    needs_reference: bool
    takes_instructions: bool
    extra_params: _containers.RepeatedScalarFieldContainer[str]
    models: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, version: _Optional[str] = ..., pipeline: _Optional[str] = ..., model: _Optional[str] = ..., sample_rate: _Optional[int] = ..., max_text_chars: _Optional[int] = ..., can_clone: bool = ..., needs_reference: bool = ..., takes_instructions: bool = ..., extra_params: _Optional[_Iterable[str]] = ..., models: _Optional[_Iterable[str]] = ...) -> None: ...

class Voice(_message.Message):
    __slots__ = ("name", "built_in", "transcript", "description", "created_at", "duration_s", "language", "shared", "model")
    NAME_FIELD_NUMBER: _ClassVar[int]
    BUILT_IN_FIELD_NUMBER: _ClassVar[int]
    TRANSCRIPT_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    DURATION_S_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    name: str
    built_in: bool
    transcript: str
    description: str
    created_at: int
    duration_s: float
    language: str
    shared: bool
    model: str
    def __init__(self, name: _Optional[str] = ..., built_in: bool = ..., transcript: _Optional[str] = ..., description: _Optional[str] = ..., created_at: _Optional[int] = ..., duration_s: _Optional[float] = ..., language: _Optional[str] = ..., shared: bool = ..., model: _Optional[str] = ...) -> None: ...

class ListVoicesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListVoicesResponse(_message.Message):
    __slots__ = ("voices",)
    VOICES_FIELD_NUMBER: _ClassVar[int]
    voices: _containers.RepeatedCompositeFieldContainer[Voice]
    def __init__(self, voices: _Optional[_Iterable[_Union[Voice, _Mapping]]] = ...) -> None: ...

class AddVoiceRequest(_message.Message):
    __slots__ = ("name", "reference", "description", "consent", "replace", "shared")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CONSENT_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    SHARED_FIELD_NUMBER: _ClassVar[int]
    name: str
    reference: Reference
    description: str
    consent: str
    replace: bool
    shared: bool
    def __init__(self, name: _Optional[str] = ..., reference: _Optional[_Union[Reference, _Mapping]] = ..., description: _Optional[str] = ..., consent: _Optional[str] = ..., replace: bool = ..., shared: bool = ...) -> None: ...

class AddVoiceResponse(_message.Message):
    __slots__ = ("voice",)
    VOICE_FIELD_NUMBER: _ClassVar[int]
    voice: Voice
    def __init__(self, voice: _Optional[_Union[Voice, _Mapping]] = ...) -> None: ...

class DeleteVoiceRequest(_message.Message):
    __slots__ = ("name",)
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class DeleteVoiceResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
