"""The JSON that Cartesia's clients send. What no model here has, such as `emotion`, is ignored."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field, field_validator

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding, check_sample_rate
from legato.errors import InvalidRequestError
from legato.text.language import Language
from legato_gateway.api.catalog import check_model
from legato_gateway.api.json_input import Message
from legato_gateway.gateway import Gateway
from legato_gateway.request import Caller, SpeechOptions

_G711 = {"pcm_mulaw": Encoding.MULAW, "pcm_alaw": Encoding.ALAW}
_NAMED_SPEEDS = {"slowest": 0.7, "slow": 0.85, "normal": 1.0, "fast": 1.15, "fastest": 1.3}
_NamedSpeed = Literal["slowest", "slow", "normal", "fast", "fastest"]


class OutputFormat(Message):
    container: Literal["raw", "wav", "mp3"] = "raw"
    encoding: Literal["pcm_s16le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"] = "pcm_s16le"
    sample_rate: int | None = None


class GenerationConfig(Message):
    speed: float | None = None
    volume: float = Field(default=1.0, ge=0, le=4)


class VoiceControls(Message):
    speed: _NamedSpeed | Annotated[float, Field(ge=-1, le=1)] | None = None
    """A number runs from slowest to fastest."""


class Voice(Message):
    id: str = ""
    controls: VoiceControls = Field(default=VoiceControls(), validation_alias="__experimental_controls")
    """From older clients."""


class GenerationFields(Message):
    """All that shapes speech but its text. A context takes them from its first message."""

    model: str = Field("", validation_alias="model_id")
    voice: Voice = Voice()
    output_format: OutputFormat = OutputFormat()
    language: str = Field("", validation_alias=AliasChoices("language", "locale"))
    add_timestamps: bool = False
    generation_config: GenerationConfig = GenerationConfig()
    normalization: str = "auto"
    """`auto`, `off`, or the locale that numbers and dates are read in."""
    speed: _NamedSpeed = "normal"
    """Older clients send this, and no `generation_config`."""
    seed: int | None = None
    overflow: bool = True
    """These two are Legato's own."""

    @field_validator("voice", mode="before", json_schema_input_type=Voice | str)
    @classmethod
    def _voice_by_id(cls, voice: Any) -> Any:
        if isinstance(voice, dict) and "embedding" in voice:
            raise ValueError("Cartesia's embeddings fit no model here; name a voice by its id")
        return {"id": voice} if isinstance(voice, str) else voice

    def read(self, gateway: Gateway, caller: Caller) -> SpeechOptions:
        if not self.model.lower().startswith("sonic"):
            check_model(self.model, gateway.plan, "model_id")
        check_sample_rate(self.output_format.sample_rate)
        return SpeechOptions(
            model=self.model,
            overflow=self.overflow,
            voice=self.voice.id,
            speed=self._speed(),
            seed=self.seed,
            language=self._locale(),
            normalize=self.normalization != "off",
            word_timestamps=self.add_timestamps,
            caller=caller,
        )

    def _speed(self) -> float:
        if self.generation_config.speed is not None:
            return self.generation_config.speed
        older = self.speed if self.voice.controls.speed is None else self.voice.controls.speed
        return _NAMED_SPEEDS[older] if isinstance(older, str) else 1 + older * (_NAMED_SPEEDS["fastest"] - 1)

    def _locale(self) -> str:
        if self.normalization in ("", "auto", "off"):
            return self.language
        if Language.parse(self.language).code not in ("", Language.parse(self.normalization).code):
            raise InvalidRequestError(
                "normalization must be auto, off, or a locale of the request's language",
                param="normalization",
            )
        return self.normalization

    def new_encoder(self, source_rate: int) -> Encoder:
        wanted = self.output_format
        encoding = Encoding.MP3 if wanted.container == "mp3" else _G711.get(wanted.encoding, Encoding.PCM)
        return Encoder(
            encoding,
            source_rate,
            wanted.sample_rate,
            volume=self.generation_config.volume,
            as_float=encoding is Encoding.PCM and wanted.encoding == "pcm_f32le",
            in_wav=wanted.container == "wav",
        )

    def require_raw(self) -> None:
        if self.output_format.container != "raw":
            raise InvalidRequestError(
                "output_format.container must be raw here; /tts/bytes gives wav and mp3",
                param="output_format",
            )


class GenerationRequest(GenerationFields):
    transcript: str
    context_id: str | None = Field(None, max_length=256)


class Piece(Message):
    """What each message on the WebSocket says of its context's text, beside `transcript`."""

    continues: bool = Field(False, validation_alias="continue")
    flush: bool = False
    max_buffer_delay_ms: float = Field(3000, ge=0)


class VoiceQuery(Message):
    """The query of GET /voices."""

    q: str = ""
    is_owner: bool | None = None
    starting_after: str = ""
    ending_before: str = ""


class Clone(Message):
    """The fields of POST /voices/clone, beside its `clip`. The last two are Legato's own."""

    name: str
    description: str = ""
    transcript: str = ""
    consent: str = ""


class TokenGrants(Message):
    tts: bool = False


class TokenRequest(Message):
    grants: TokenGrants = TokenGrants(tts=True)
    expires_in: float = Field(300, ge=0, le=3600)
