"""Words in a script that the model cannot read are put into Latin letters, or it would name each letter."""

import functools
import re
import unicodedata

import regex
from anyascii import anyascii
from babel.core import get_global

from legato.text.tokens import Classes, Kind, Stretch, Token

_MIXED = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"]}


@functools.lru_cache(maxsize=32)
def foreign_scripts(language: str) -> Classes:
    """For a model that speaks this language alone."""
    classes = Classes()
    likely = get_global("likely_subtags").get(language)
    if not likely:
        return classes
    script = likely.split("_")[1]
    own = "".join(rf"\p{{scx={name}}}" for name in _MIXED.get(script, [script]))
    # English rules know the accents of Europe, but not those of Vietnamese, nor IPA.
    readable = r"\x00-\u017f" if language == "en" else rf"\p{{Latin}}{own}\p{{scx=Zyyy}}"
    word = regex.compile(rf"[\p{{L}}\p{{M}}]*?(?=\p{{L}})[^{readable}][\p{{L}}\p{{M}}]*")

    @classes.on(r"^\W\d_", r"[A-Za-z]*[^\x00-\x7f]")
    def transliterate(stretch: Stretch, match: re.Match[str]) -> Token | None:
        found = word.match(stretch.text, match.start())
        if not found or regex.fullmatch(r"\p{Greek}[A-Za-z]?", found[0]):
            return None  # a Greek letter alone is a symbol
        latin = anyascii(unicodedata.normalize("NFC", found[0]))
        return Token(Kind.WORD, re.sub("[^A-Za-z']", "", latin).lower(), end=found.end())

    return classes
