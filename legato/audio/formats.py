"""The formats that speech can be sent in."""

import enum

from legato.errors import InvalidRequestError

SAMPLE_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)


class Encoding(enum.Enum):
    """A format that a client can ask for."""

    PCM = "pcm"
    WAV = "wav"
    MP3 = "mp3"
    OPUS = "opus"
    AAC = "aac"
    FLAC = "flac"
    MULAW = "mulaw"
    ALAW = "alaw"

    @property
    def media_type(self) -> str:
        return {"mp3": "audio/mpeg", "opus": "audio/ogg", "mulaw": "audio/PCMU", "alaw": "audio/PCMA"}.get(
            self.value, f"audio/{self.value}"
        )

    @property
    def states_length(self) -> bool:
        """Its header holds the length, which only a whole file can get right."""
        return self in (Encoding.WAV, Encoding.FLAC)

    def carried_rate(self, rate: int) -> int:
        """`rate`, or the next one up that the codec has."""
        rates = {Encoding.OPUS: _OPUS_RATES, Encoding.MP3: SAMPLE_RATES, Encoding.AAC: SAMPLE_RATES}.get(self)
        return rate if rates is None else next((known for known in rates if known >= rate), rates[-1])


def check_sample_rate(rate: int | None) -> None:
    if rate is not None and rate not in SAMPLE_RATES:
        rates = ", ".join(map(str, SAMPLE_RATES))
        raise InvalidRequestError(f"sample_rate must be one of {rates}, not {rate}", param="sample_rate")
