"""`piper-tts`, run as its users run it, for benchmarks to stand Legato beside."""

from collections.abc import Iterator

from piper import PiperVoice

from legato.models.piper import PIPELINE
from legato.models.piper.voice import find_voice


class PiperPeer:
    """One voice with the package's default settings. Threads may share it, as in Piper's own server."""

    def __init__(self, model: str = PIPELINE.default_model) -> None:
        self._voice = PiperVoice.load(find_voice(model).model)
        self.sample_rate: int = self._voice.config.sample_rate
        list(self.stream("The first run is slower than the rest, so it is not timed."))

    def stream(self, text: str) -> Iterator[bytes]:
        """Mono s16le audio as soon as Piper gives it, which is a sentence at a time."""
        for chunk in self._voice.synthesize(text):
            yield chunk.audio_int16_bytes
