"""The JSON that clients send. Unknown fields are ignored, as vLLM-Omni ignores them."""

import codecs
from typing import Any, Literal, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from legato.audio.formats import Encoding
from legato.errors import InvalidRequestError
from legato_gateway.request import Split

MAX_BATCH_ITEMS = 32
MAX_CLIPS = 16
_ENCODING_SPELLINGS = {"ulaw": "mulaw", "g711_ulaw": "mulaw", "g711_alaw": "alaw"}


class Message(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        return (
            {key: value for key, value in data.items() if value is not None}
            if isinstance(data, dict)
            else data
        )


class ReferenceField(Message):
    audio_path: str
    text: str = ""


class SpeechFields(Message):
    """All that shapes speech but its text. A WebSocket's `session.config` holds the same."""

    model: str = ""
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
    speaker_embedding: list[float] = Field([], max_length=1 << 14)
    seed: int | None = Field(None, ge=-(1 << 63), lt=1 << 63)
    max_new_tokens: int | None = Field(None, ge=1, lt=1 << 31)
    initial_codec_chunk_frames: int = Field(0, ge=0, le=4096)
    extra_params: dict[str, Any] = {}
    split_granularity: Split = Split.AUTO
    verbatim: bool = False
    startup_buffer_s: float = 0.0
    first_audio_budget_s: float | None = None

    # vLLM-Omni has these for models that Legato does not serve. Each is refused if it is set.
    word_timestamps: bool = False
    x_vector_only_mode: bool = False
    non_streaming_mode: bool = False
    ref_audio_2: str = ""
    ambient_sound: str = ""
    duration_seconds: float = 0.0

    @field_validator("voice", mode="before")
    @classmethod
    def _voice_by_id(cls, voice: Any) -> Any:
        return voice.get("id", voice) if isinstance(voice, dict) else voice

    @field_validator("response_format", mode="before")
    @classmethod
    def _any_spelling(cls, name: Any) -> Any:
        return _ENCODING_SPELLINGS.get(name.lower(), name.lower()) if isinstance(name, str) else name

    @field_validator("ref_audio", "ref_text", mode="before")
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


M = TypeVar("M", bound=Message)


def parse(kind: type[M], data: bytes | str | dict[str, Any]) -> M:
    try:
        if isinstance(data, dict):
            return kind.model_validate(data)
        return kind.model_validate_json(
            data.removeprefix(codecs.BOM_UTF8) if isinstance(data, bytes) else data
        )
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"])) or "the request"
        param = str(fault["loc"][0]) if fault["loc"] else None
        # pydantic calls any value "Input", which here is the name of a field.
        reason = fault["msg"].removeprefix("Input ")
        raise InvalidRequestError(f"{place}: {reason}", param=param) from None
