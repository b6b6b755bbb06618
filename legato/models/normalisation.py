"""Reads Chinese and English numbers, dates and units into words, with WeTextProcessing's grammars."""

import re

import wetext

from legato.text.language import Language, is_english

HAN = "\u4e00-\u9fff"
"""The body of a character class."""

_CHINESE = frozenset({"zh", "yue"})
_HAN_RUN = re.compile(f"[{HAN}]+")
_KANA_OR_HANGUL = re.compile("[\u3040-\u30ff\uac00-\ud7af]")
_DIGITS = re.compile(r"\d+")
# The grammars quote their own fields, and pass text as C strings in UTF-8.
_STRETCH = re.compile('[^"\\\\\x00-\x1f\ud800-\udfff]+')
_WORD = re.compile(rf"[^\s{HAN}]+")
_NEEDLESS_SPACE = re.compile("(?<![!-~]) | (?![!-~])")

_library = wetext.Normalizer()


def grammar_for(text: str, language: str = "") -> str | None:
    """`zh` or `en`, or None if neither should read the text's numbers. `language` is the request's."""
    if is_chinese(text, language):
        return "zh"
    stated = Language.parse(language).code
    if stated not in ("", "en") or _KANA_OR_HANGUL.search(text):
        return None
    return "en" if stated or is_english(text, so_far=None) else None


def is_chinese(text: str, language: str = "") -> bool:
    stated = Language.parse(language).code
    has_han_alone = _HAN_RUN.search(text) and not _KANA_OR_HANGUL.search(text)
    return stated in _CHINESE or bool(stated in ("", "en") and has_han_alone)


def read_numbers(text: str, grammar: str) -> str:
    """Takes any text: what the grammar has no reading for stays as written."""
    return _STRETCH.sub(lambda stretch: _read(stretch[0], grammar, _WORD, _DIGITS), text)


def simplified(text: str) -> str:
    return _HAN_RUN.sub(lambda run: _library.normalize(run[0], lang="zh", traditional_to_simple=True), text)


def without_spaces(chinese: str) -> str:
    """Only a single space between two ASCII characters is left."""
    return _NEEDLESS_SPACE.sub("", chinese)


def _read(text: str, grammar: str, *smaller: re.Pattern[str]) -> str:
    """One character can stop a grammar. The text is then read in ever `smaller` parts, without context."""
    if not _DIGITS.search(text):  # the English grammar takes tens of milliseconds a sentence
        return text
    try:
        words = _library.normalize(text, lang=grammar)
    except AssertionError:  # how the library says that it found no reading
        words = ""
    if words:
        return text.replace(text.strip(), words, 1)
    return smaller[0].sub(lambda part: _read(part[0], grammar, *smaller[1:]), text) if smaller else text
