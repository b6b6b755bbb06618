"""Rewrites one segment as it would be read aloud."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from legato.text.english import spell_out
from legato.text.language import is_english
from legato.text.markup import plain_punctuation, strip_markup

# Terminal colours, controls, soft hyphens, zero-width marks, lone surrogates, private use, byte-order marks.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*[mK]|"
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\uf8ff\ufeff\ufffc\ufffd\U000f0000-\U0010ffff]"
)
_TAG_STAND_IN = "\ue000"
_SPEAKABLE = re.compile(r"[^\W_]")


def visible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def has_speech(text: str) -> bool:
    return _SPEAKABLE.search(text) is not None


@functools.lru_cache(maxsize=8)
def _any_of(tags: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(tags, key=len, reverse=True))) or "(?!)")


class Normalizer:
    """`language` is the model's own, or empty if the text decides. `tags` pass through untouched."""

    def __init__(self, language: str, tags: Sequence[str], *, verbatim: bool) -> None:
        self._language = language
        self._tag = _any_of(tuple(tags))
        self._verbatim = verbatim
        self._english: bool | None = language == "en" if language else None

    def normalize(self, text: str) -> str:
        text = unicodedata.normalize("NFC", visible(text))
        if not self._verbatim:
            tags = iter(self._tag.findall(text))
            text = self._rewrite(self._tag.sub(_TAG_STAND_IN, text))
            text = re.sub(_TAG_STAND_IN, lambda _: next(tags, ""), text)
        return " ".join(text.split())

    def _rewrite(self, text: str) -> str:
        text = strip_markup(text)
        if not self._language:
            self._english = is_english(text, so_far=self._english)
        if self._english is not False:
            text = spell_out(text)
        return plain_punctuation(text)
