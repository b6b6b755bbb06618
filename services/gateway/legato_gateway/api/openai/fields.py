"""The JSON that clients send. Unknown fields are ignored, as vLLM-Omni ignores them."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, ConfigDict, Field, field_validator

from legato.audio.formats import Encoding
from legato_gateway.api.json_input import Message
from legato_gateway.request import Split

MAX_BATCH_ITEMS = 32
MAX_CLIPS = 16
_ENCODING_SPELLINGS = {"ulaw": "mulaw", "g711_ulaw": "mulaw", "g711_alaw": "alaw"}
_Vector = Annotated[list[float], Field(min_length=1, max_length=1 << 14, fail_fast=True)]


class ReferenceField(Message):
    audio_path: str
    text: str = ""


class SpeechFields(Message):
    """All that shapes speech but its text. A WebSocket's `session.config` holds the same."""

    model: str = ""
    overflow: bool = True
    voice: str = Field("", validation_alias=AliasChoices("voice", "speaker"))
    response_format: Encoding | None = None
    sample_rate: int | None = None
    speed: float = 1.0
    instructions: str = ""
    language: str = ""
    task_type: Literal["CustomVoice", "VoiceDesign", "Base"] | None = None
    ref_audio: list[str] = Field([], max_length=MAX_CLIPS)
    ref_text: list[str] = Field([], max_length=MAX_CLIPS)
    references: list[ReferenceField] = Field([], max_length=MAX_CLIPS)
    speaker_embedding: list[_Vector] = Field([], max_length=MAX_CLIPS)
    """One for each speaker."""
    seed: int | None = Field(None, ge=-(1 << 63), lt=1 << 63)
    max_new_tokens: int | None = Field(None, ge=1, lt=1 << 31)
    initial_codec_chunk_frames: int = Field(0, ge=0, le=4096)
    extra_params: dict[str, Any] = Field({})
    split_granularity: Split = Split.AUTO
    verbatim: bool = False
    word_timestamps: bool = False
    startup_buffer_s: float = 0.0
    first_audio_budget_s: float | None = None

    # vLLM-Omni has these for models that Legato does not serve. Each is refused if it is set.
    x_vector_only_mode: bool = False
    non_streaming_mode: bool = False
    ref_audio_2: str = ""
    ambient_sound: str = ""
    duration_seconds: float = 0.0

    @field_validator("voice", mode="before", json_schema_input_type=str | dict[str, str])
    @classmethod
    def _voice_by_id(cls, voice: Any) -> Any:
        return voice.get("id", voice) if isinstance(voice, dict) else voice

    @field_validator("response_format", mode="before")
    @classmethod
    def _any_spelling(cls, name: Any) -> Any:
        return _ENCODING_SPELLINGS.get(name.lower(), name.lower()) if isinstance(name, str) else name

    @field_validator("speaker_embedding", mode="before", json_schema_input_type=_Vector | list[_Vector])
    @classmethod
    def _one_vector_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, list) and value and not isinstance(value[0], list) else value

    @field_validator("ref_audio", "ref_text", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [value] if value else []
        return value


class SpeechRequest(SpeechFields):
    input: str
    stream: bool = False
    stream_format: Literal["sse", "audio"] | None = None


class BatchRequest(Message):
    """Its other fields are defaults for the items."""

    model_config = ConfigDict(extra="allow")
    items: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_BATCH_ITEMS)


class SessionConfig(SpeechFields):
    stream_audio: bool = False
