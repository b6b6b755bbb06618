"""Text to phoneme ids, through the phonemiser of the `piper-tts` package."""

import threading
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from piper import PiperConfig, PiperVoice

from legato.errors import ConfigurationError

MAX_PHONEMES = 640
"""In one passage, since attention is quadratic. Only symbols that are read out by name reach it."""


class Phonemiser:
    def __init__(self, config: PiperConfig) -> None:
        self._piper = PiperVoice(session=None, config=config)  # phonemising never touches the session
        self._lock = threading.Lock()  # piper-tts guards eSpeak, but not its other phonemisers
        try:
            self.passages("a")
        except (ImportError, RuntimeError, KeyError) as error:
            raise ConfigurationError(f"piper-tts cannot phonemise for this voice: {error!r}") from error

    def passages(self, text: str) -> list[NDArray[np.int64]]:
        """Ids for each run of the encoder: one for an ordinary segment, none if there is nothing to say."""
        with self._lock:
            sentences = self._piper.phonemize(text.replace("\0", " "))
        phonemes = [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]
        if not any(phoneme.isalpha() for phoneme in phonemes):
            return []
        return [np.array(self._piper.phonemes_to_ids(part), np.int64) for part in _split(phonemes)]


def _split(phonemes: list[str]) -> Iterator[list[str]]:
    while len(phonemes) > MAX_PHONEMES:
        spaces = (index for index in range(MAX_PHONEMES, 0, -1) if phonemes[index] == " ")
        cut = next(spaces, MAX_PHONEMES)
        yield phonemes[:cut]
        phonemes = phonemes[cut:]
    yield phonemes
