"""Text to Kokoro's tokens: eSpeak's IPA, respelled in the symbols that the model learnt, and cut to fit."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from legato.errors import ConfigurationError
from legato.models.common import espeak
from legato.models.common.espeak import STRESSES, VOWELS, WordSounds
from legato.nn.checkpoint import read_json

MAX_TOKENS = 510
"""In one passage, without the pad at each end."""
_PAD = "$"
_PAUSES = ",;:.!?—…"


@dataclass(frozen=True)
class Dialect:
    """A language as Kokoro's voices speak it."""

    tag: str
    espeak_voice: str
    spellings: Mapping[str, str]
    """Regular expressions over eSpeak's phonemes, each with the model's symbols. The first to match wins."""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(f"({pattern})" for pattern in self.spellings))

    def respell(self, phonemes: str) -> str:
        spellings = list(self.spellings.values())
        return self._pattern.sub(lambda match: spellings[(match.lastindex or 0) - 1], phonemes)


# The model has one symbol for each diphthong and affricate. eSpeak's readings arrive decomposed.
_COMMON = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "oʊ": "O", "ɔɪ": "Y", "dʒ": "ʤ", "tʃ": "ʧ", "g": "ɡ", "ɝ": "ɜɹ"}
_ABROAD = _COMMON | {"c\u0327": "ç"}
_ENGLISH = _COMMON | {
    **{
        "n\u0329": "ᵊn",
        "m\u0329": "ᵊm",
        "l\u0329": "ᵊl",
        f"(?<=[^ {STRESSES}{VOWELS}])əl(?![{STRESSES}{VOWELS}])": "ᵊl",
    },
    **{"ɚɹ?": "əɹ", "r": "ɹ", "x": "k", "c\u0327": "k", "ɬ": "l", "ɾ": "T", "ʔ": "t", "[ʲ\u0303]": ""},
    r"(?<=\S)ɐ|ɐ(?=\S)": "ə",  # the article "a" keeps it
}
_AMERICAN = _ENGLISH | {"ɜːɹ?": "ɜɹ", "ɪə": "iə", "ː": "", "e": "A", "o": "ɔ"}
_BRITISH = _ENGLISH | {"əʊ": "Q", "oʊ": "Q", "eə": "ɛː", "iə": "ɪə", "e": "ɛ", "o": "ɔ"}

DIALECTS = {
    "a": Dialect("en-US", "en-us", _AMERICAN),
    "b": Dialect("en-GB", "en", _BRITISH),
    "e": Dialect("es", "es", _ABROAD),
    "f": Dialect("fr-FR", "fr", _ABROAD),
    "h": Dialect("hi", "hi", _ABROAD),
    "i": Dialect("it", "it", _ABROAD | {"ts": "ʦ", "dz": "ʣ"}),
    "p": Dialect("pt-BR", "pt-br", _ABROAD),
}
"""By the first letter of a voice's name."""


@dataclass(frozen=True, eq=False)
class Script:
    """A segment, ready for the model."""

    passages: Sequence[NDArray[np.int64]]
    """Token ids, with a pad at each end. There is one for an ordinary segment, and none for a silent one."""
    words: Sequence[WordSounds]
    """With their sounds as slices of all the passages, end to end."""


class Phonemiser:
    """Turns a segment's text into a `Script`, with the symbols that a checkpoint lists."""

    def __init__(self, tokenizer: Path) -> None:
        model = read_json(tokenizer).get("model")
        ids = model.get("vocab") if isinstance(model, dict) else None
        if not (
            isinstance(ids, dict)
            and {_PAD, " ", "ə"} <= ids.keys()
            and all(isinstance(number, int) and number >= 0 for number in ids.values())
        ):
            raise ConfigurationError(f"{tokenizer} does not list Kokoro's symbols")
        self.ids: dict[str, int] = ids

    def script(self, text: str, dialect: Dialect, most_tokens: int = MAX_TOKENS) -> Script:
        symbols, words = self._read(text, dialect)
        if not words:
            return Script((), ())
        passages, places = list[NDArray[np.int64]](), np.empty(len(symbols), int)
        for part in _cut(symbols, most_tokens):
            places[part] = sum(map(len, passages)) + 1 + np.arange(part.stop - part.start)
            passages.append(np.array([self.ids[symbol] for symbol in _PAD + symbols[part] + _PAD], np.int64))
        spans = ((word.text, places[word.phonemes]) for word in words)
        return Script(passages, [WordSounds(text, slice(int(at[0]), int(at[-1]) + 1)) for text, at in spans])

    def _read(self, text: str, dialect: Dialect) -> tuple[str, list[WordSounds]]:
        """The model's symbols, and where in them each word that has a sound lies."""
        symbols, words = "", []
        for reading in espeak.read(dialect.espeak_voice, text):
            for word in reading.words:
                start = len(symbols)
                for symbol in dialect.respell(reading.phonemes[word.phonemes]):
                    if symbol in self.ids and symbol != _PAD and (symbol != " " or symbols[-1:].strip()):
                        symbols += symbol
                if sounds := [at for at in range(start, len(symbols)) if symbols[at].isalpha()]:
                    words.append(WordSounds(word.text, slice(sounds[0], sounds[-1] + 1)))
            symbols += " " * bool(symbols[-1:].strip())
        return symbols.rstrip(), words


def _cut(symbols: str, most: int) -> Iterator[slice]:
    """Parts of about equal length, cut at a pause if one is near, or else between words if it can be."""
    start = 0
    while (left := len(symbols) - start) > most:
        even = start + left // math.ceil(left / most)
        spaces = [at for at in range(start + 1, start + most + 1) if symbols[at] == " "]
        pauses = [at for at in spaces if symbols[at - 1] in _PAUSES and abs(at - even) < most / 3]
        stop = min(pauses or spaces or [even], key=lambda at: abs(at - even))
        yield slice(start, stop)
        start = stop + (symbols[stop] == " ")
    yield slice(start, len(symbols))
