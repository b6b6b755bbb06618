"""The queries and JSON that ElevenLabs' clients send. What no model here has is ignored."""

from typing import Literal

from pydantic import Field

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding
from legato.deploy.plan import Plan
from legato.errors import InvalidRequestError
from legato_gateway.api.catalog import check_model
from legato_gateway.api.json_input import Message
from legato_gateway.request import Caller, SpeechOptions

FormatName = Literal[
    "mp3_22050_32", "mp3_24000_48", "mp3_44100", "mp3_44100_32", "mp3_44100_64", "mp3_44100_96",
    "mp3_44100_128", "mp3_44100_192",
    "opus_48000_32", "opus_48000_64", "opus_48000_96", "opus_48000_128", "opus_48000_192",
    "pcm_8000", "pcm_16000", "pcm_22050", "pcm_24000", "pcm_32000", "pcm_44100", "pcm_48000",
    "wav_8000", "wav_16000", "wav_22050", "wav_24000", "wav_32000", "wav_44100", "wav_48000",
    "ulaw_8000", "alaw_8000",
]  # fmt: skip


class FormatQuery(Message):
    output_format: FormatName = "mp3_44100_128"
    """The codec, the sample rate and, for a lossy codec, kilobits a second."""

    @property
    def encoding(self) -> Encoding:
        return Encoding(self.output_format.partition("_")[0].replace("ulaw", "mulaw"))

    def new_encoder(self, source_rate: int) -> Encoder:
        rate, *kilobits = map(int, self.output_format.split("_")[1:])
        return Encoder(self.encoding, source_rate, rate, bit_rate=1000 * (kilobits or [128])[0])

    def require_streamable(self) -> None:
        if self.encoding is Encoding.WAV:
            raise InvalidRequestError("wav cannot be streamed: ask for pcm", param="output_format")


class VoiceSettings(Message):
    speed: float = 1.0


class SpeechFields(Message):
    """What shapes speech: the body has it over HTTP, and the query on a WebSocket."""

    model: str = Field("", validation_alias="model_id")
    language_code: str = ""
    seed: int | None = None
    apply_text_normalization: Literal["auto", "on", "off"] = "auto"
    overflow: bool = True
    """Legato's own."""

    def read(self, voice: str, plan: Plan, caller: Caller, speed: float = 1.0) -> SpeechOptions:
        if not self.model.lower().startswith("eleven_"):
            check_model(self.model, plan, "model_id")
        return SpeechOptions(
            model=self.model,
            voice=voice,
            speed=speed,
            seed=self.seed,
            language=self.language_code,
            normalize=self.apply_text_normalization != "off",
            overflow=self.overflow,
            caller=caller,
        )


class SpeechRequest(SpeechFields):
    text: str
    voice_settings: VoiceSettings = VoiceSettings()


class SocketQuery(SpeechFields, FormatQuery):
    auto_mode: bool = False
    sync_alignment: bool = False


class SocketMessage(Message):
    """All of a message but its text and its context id."""

    voice_settings: VoiceSettings = VoiceSettings()
    flush: bool = False
    close_context: bool = False
    close_socket: bool = False


class VoiceUpload(Message):
    name: str
    description: str = ""
    ref_text: str = ""
    """Legato's own: what the recording says."""
