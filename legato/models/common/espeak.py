"""eSpeak NG, as `piper-tts` embeds it: text to IPA that knows which word it came from.

eSpeak joins words ("of the"), splits them ("123") and reports no positions. So a text is read twice, whole
and a word at a time, and the two readings are aligned.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from piper import espeakbridge
from piper.phonemize_espeak import ESPEAK_DATA_DIR
from rapidfuzz.distance import Levenshtein

MAX_PHONEMES = 640
"""In one reading. Attention is quadratic, and eSpeak drops what follows a clause's thousandth phoneme."""
_MAX_WORD_PHONEMES = 120  # at about 150, eSpeak drops the rest of a word

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"  # kana and Han: each character counts as a word
_IPA = r"\[\[([^\[\]]*)\]\]"
_WORD = re.compile(rf"{_IPA}(?:['’]s\b)?|[{_UNSPACED}]|(?:(?!{_IPA})[^\s{_UNSPACED}])+")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\ud800-\udfff]")  # \x01 would start a command to eSpeak
_LANGUAGE_SWITCH = re.compile(r"\([^)]+\)")
STRESSES, VOWELS = "ˈˌ", "aeiouyæøœɐɑɒɔəɘɚɛɜɝɤɨᵻɪɯɵʉʊʌʏ"
# What a word keeps beside its neighbours: its consonants, where its vowels are and, most of all, its ends.
_OUTLINE = str.maketrans(dict.fromkeys(VOWELS, "a") | {" ": "   "} | dict.fromkeys(STRESSES + "ː", ""))

# Number words that eSpeak says well only from their digits, which the gateway's reader has spelled out.
_RESPELLINGS = {
    "de": {
        r"vierz(?=ehn\b|ig)": " firz",
        "achthundert": "acht hundert",
        "sechste": "seckste",
        "byte": "bait",
    },
    "nl": {"achthonderd": "acht honderd", "zesen(?=[a-z]+tig)": "zes en"},
    "ru": {r"\bсорок\b": "со\u0301рок", r"\bсорока\b": "сорока\u0301"},
}

_lock = threading.Lock()  # the library's state is the process's


@dataclass(frozen=True)
class WordSounds:
    """One word's phonemes."""

    text: slice
    """Of the segment's text."""
    phonemes: slice


@dataclass(frozen=True)
class Reading:
    phonemes: str
    words: list[WordSounds]


@dataclass(frozen=True)
class _Written:
    """A word on its way to eSpeak."""

    text: slice
    gap: str
    """The white space before it."""
    spelling: str
    alone: str
    """The phonemes of `spelling` with nothing around it."""
    ipa: str | None = None
    """What replaces the stand-in that `spelling` begins with."""


@contextmanager
def speaking(voice: str) -> Iterator[None]:
    """Holds eSpeak, set to `voice`, with nothing left in it of an earlier text."""
    with _lock:
        _initialise()
        espeakbridge.set_voice(voice)
        _forget()
        yield


def read(voice: str, text: str) -> list[Reading]:
    """One reading for an ordinary segment. `[[ipa]]` is spoken as written."""
    with speaking(voice):
        return [_read(words) for words in _bounded(_words(_CONTROLS.sub(" ", text), voice))]


@cache
def _initialise() -> None:
    espeakbridge.initialize(str(ESPEAK_DATA_DIR))


def _forget() -> None:
    """eSpeak keeps the character that it last looked ahead at: after "look..", the next text says "dot"."""
    espeakbridge.get_phonemes("")


def _phonemes(text: str) -> str:
    clauses = [_LANGUAGE_SWITCH.sub("", ipa) + mark for ipa, mark, _ in espeakbridge.get_phonemes(text)]
    _forget()
    return unicodedata.normalize("NFD", " ".join(filter(None, clauses)))


def _words(text: str, voice: str) -> Iterator[_Written]:
    done = 0
    for match in _WORD.finditer(text):
        gap, span = text[done : match.start()], slice(*match.span())
        if match[1] is None:
            yield from _pieces(text, span, gap, voice)
        else:
            ipa = unicodedata.normalize("NFD", match[1].strip())
            spelling = _stand_in(ipa) + match[0].partition("]]")[2]
            yield _Written(span, gap or " ", spelling, _phonemes(spelling), ipa)
        done = match.end()


def _stand_in(ipa: str) -> str:
    """Read in the place of `ipa`, so that its neighbours sound as they do beside a word: "a" is not "A"."""
    return "Akatup" if ipa.lstrip(STRESSES)[:1] in VOWELS else "Takatup"


def _pieces(text: str, span: slice, gap: str, voice: str) -> Iterator[_Written]:
    """The word, halved until eSpeak reads each piece to its end."""
    spelling = text[span]
    for pattern, letters in _RESPELLINGS.get(voice, {}).items():
        spelling = re.sub(pattern, letters, spelling, flags=re.IGNORECASE).lstrip(" ")
    alone, middle = _phonemes(spelling), (span.start + span.stop) // 2
    if len(alone) <= _MAX_WORD_PHONEMES or middle == span.start:
        yield _Written(span, gap, spelling, alone)
    else:
        yield from _pieces(text, slice(span.start, middle), gap, voice)
        yield from _pieces(text, slice(middle, span.stop), " ", voice)


def _bounded(words: Iterator[_Written]) -> Iterator[list[_Written]]:
    group, size = list[_Written](), 0
    for word in words:
        length = len(word.ipa or word.alone) + 1
        if group and size + length > MAX_PHONEMES:
            yield group
            group, size = [], 0
        group.append(word)
        size += length
    if group:
        yield group


def _read(words: list[_Written]) -> Reading:
    spelled, after_ipa = "", False
    for word in words:
        spelled += (word.gap or " " * (after_ipa and word.spelling[0].isalnum())) + word.spelling
        after_ipa = word.ipa is not None
    whole = _phonemes(spelled)
    starts = _starts([word.alone for word in words], whole)

    phonemes, placed = "", []
    for word, start, stop in zip(words, starts, [*starts[1:], len(whole)], strict=True):
        part = whole[start:stop]
        if word.ipa is not None:
            sounds = sum(symbol not in STRESSES for symbol in _phonemes(_stand_in(word.ipa)))
            part = word.ipa + re.sub(rf"^ ?(?:[{STRESSES}]*[^ ]){{0,{sounds}}}", "", part)
        placed.append(WordSounds(word.text, slice(len(phonemes), len(phonemes) + len(part))))
        phonemes += part
    return Reading(phonemes, placed)


def _starts(parts: list[str], whole: str) -> list[int]:
    """Where each of `parts` begins in `whole`, which is nearly what they make with spaces between."""
    outlines = [part and f"{part} ".translate(_OUTLINE) for part in parts]
    origins = [at for at, symbol in enumerate(f"{whole} ") for _ in symbol.translate(_OUTLINE)] + [len(whole)]
    places: list[int] = []  # in the outline of `whole`, of each symbol of the parts'
    for edit in Levenshtein.opcodes("".join(outlines), f"{whole} ".translate(_OUTLINE)):
        step = edit.tag != "delete"
        places += [edit.dest_start + step * index for index in range(edit.src_end - edit.src_start)]
    places.append(-1)
    starts = [0]
    for at in accumulate(map(len, outlines[:-1])):
        start, before = origins[places[at]], origins[places[at - 1]]
        if whole[before : before + 1] == " ":  # what lies between is this word's, as "for" is in "e.g."
            start = min(start, before + 1)
        starts.append(max(starts[-1], len(whole[:start].rstrip(STRESSES))))
    return starts
