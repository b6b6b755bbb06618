"""The queries and JSON that Deepgram's clients send."""

from typing import Literal

from pydantic import Field

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding, check_sample_rate
from legato.deploy.plan import Plan
from legato.errors import InvalidRequestError
from legato_gateway.api.catalog import model_names
from legato_gateway.api.json_input import Message
from legato_gateway.request import Caller, SpeechOptions

# Our encoding, and Deepgram's default sample rate and bit rate.
_ENCODINGS = {
    "linear16": (Encoding.PCM, 24_000, None),
    "mulaw": (Encoding.MULAW, 8000, None),
    "alaw": (Encoding.ALAW, 8000, None),
    "mp3": (Encoding.MP3, 22_050, 48_000),
    "opus": (Encoding.OPUS, 48_000, 12_000),
    "flac": (Encoding.FLAC, 48_000, None),
    "aac": (Encoding.AAC, 22_050, 48_000),
}
_IN_WAV = ("linear16", "mulaw", "alaw")


class _Query(Message):
    model: str = ""
    """A voice, or one of the server's models."""
    encoding: str
    sample_rate: int | None = None
    speed: float = 1.0
    seed: int | None = None
    overflow: bool = True
    """These two are Legato's own."""

    def read(self, plan: Plan, caller: Caller) -> SpeechOptions:
        check_sample_rate(self.sample_rate)
        is_model = self.model.lower() in map(str.lower, model_names(plan))
        model, voice = (self.model, "") if is_model else ("", self.model)
        return SpeechOptions(
            model=model, voice=voice, speed=self.speed, seed=self.seed, overflow=self.overflow, caller=caller
        )

    def new_encoder(self, source_rate: int, bit_rate: int | None = None, *, in_wav: bool = False) -> Encoder:
        encoding, usual_rate, usual_bit_rate = _ENCODINGS[self.encoding]
        rate = self.sample_rate or usual_rate
        return Encoder(encoding, source_rate, rate, bit_rate=bit_rate or usual_bit_rate, in_wav=in_wav)


class SocketQuery(_Query):
    encoding: Literal["linear16", "mulaw", "alaw"] = "linear16"


class SpeakQuery(_Query):
    encoding: Literal["linear16", "mulaw", "alaw", "mp3", "opus", "flac", "aac"] = "mp3"
    container: Literal["none", "wav", "ogg"] | None = None
    bit_rate: int | None = Field(None, ge=4000, le=650_000)
    callback: str = ""
    """Refused if it is set."""

    @property
    def in_wav(self) -> bool:
        return self.encoding in _IN_WAV and self.container != "none"

    def read(self, plan: Plan, caller: Caller) -> SpeechOptions:
        if self.callback:
            raise InvalidRequestError("this server sends no callbacks: read the response", param="callback")
        own = "wav" if self.encoding in _IN_WAV else "ogg" if self.encoding == "opus" else None
        if self.container not in (None, "none", own):
            raise InvalidRequestError(f"{self.encoding} cannot go in {self.container}", param="container")
        return super().read(plan, caller)


class SpeakRequest(Message):
    text: str
