"""The JSON that Cartesia's clients send. What no model here has, such as `emotion`, is ignored."""

from typing import Any, Literal

from pydantic import AliasChoices, Field, field_validator

from legato.audio.formats import check_sample_rate
from legato.errors import InvalidRequestError
from legato_gateway.api.cartesia.audio import CartesiaEncoder, Container, SampleFormat
from legato_gateway.api.catalog import check_model
from legato_gateway.api.delivery import NewEncoder
from legato_gateway.api.json_input import Message
from legato_gateway.gateway import Gateway
from legato_gateway.request import Caller, SpeechOptions

_NAMED_SPEEDS = {"slowest": 0.7, "slow": 0.85, "normal": 1.0, "fast": 1.15, "fastest": 1.3}


class OutputFormat(Message):
    container: Container = "raw"
    encoding: SampleFormat = "pcm_s16le"
    sample_rate: int | None = None


class GenerationConfig(Message):
    speed: float | None = None
    volume: float = Field(default=1.0, ge=0, le=4)


class GenerationFields(Message):
    """All that shapes speech but its text. A context takes them from its first message."""

    model: str = Field("", validation_alias="model_id")
    voice: str = ""
    output_format: OutputFormat = OutputFormat()
    language: str = Field("", validation_alias=AliasChoices("language", "locale"))
    add_timestamps: bool = False
    generation_config: GenerationConfig = GenerationConfig()
    speed: Literal["slowest", "slow", "normal", "fast", "fastest"] = "normal"
    """Older clients send this, and no `generation_config`."""
    seed: int | None = None
    """Legato's own."""

    @field_validator("voice", mode="before")
    @classmethod
    def _voice_by_id(cls, voice: Any) -> Any:
        if isinstance(voice, dict) and "embedding" in voice:
            raise ValueError("Cartesia's embeddings fit no model here; name a voice by its id")
        return voice.get("id") or "" if isinstance(voice, dict) else voice

    def read(self, gateway: Gateway, caller: Caller) -> tuple[SpeechOptions, NewEncoder]:
        if not self.model.lower().startswith("sonic"):
            check_model(self.model, gateway.plan, "model_id")
        wanted, config = self.output_format, self.generation_config
        check_sample_rate(wanted.sample_rate)
        options = SpeechOptions(
            voice=self.voice,
            speed=_NAMED_SPEEDS[self.speed] if config.speed is None else config.speed,
            seed=self.seed,
            language=self.language,
            word_timestamps=self.add_timestamps,
            caller=caller,
        )
        return options, self.new_encoder

    def new_encoder(self, source_rate: int) -> CartesiaEncoder:
        wanted, volume = self.output_format, self.generation_config.volume
        return CartesiaEncoder(wanted.container, wanted.encoding, wanted.sample_rate, volume, source_rate)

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


class TokenGrants(Message):
    tts: bool = False


class TokenRequest(Message):
    grants: TokenGrants = TokenGrants(tts=True)
    expires_in: float = Field(300, ge=0, le=3600)
