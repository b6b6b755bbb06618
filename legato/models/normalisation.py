"""Reads Chinese and English numbers, dates and units into words, with WeTextProcessing's grammars."""

import re

import wetext

from legato.text.language import is_english

_HAN = re.compile("[\u4e00-\u9fff]")
_KANA_OR_HANGUL = re.compile("[\u3040-\u30ff\uac00-\ud7af]")
_DIGIT = re.compile(r"\d")
# The grammars quote their own fields, and leave these two characters escaped.
_ESCAPE = re.compile(r'\\(["\\])')


def grammar_for(text: str) -> str | None:
    """`zh` or `en`, or None for a language whose numbers neither grammar should read."""
    if _KANA_OR_HANGUL.search(text):
        return None
    if _HAN.search(text):
        return "zh"
    return None if is_english(text, so_far=None) is False else "en"


class Normaliser:
    def __init__(self) -> None:
        self._library = wetext.Normalizer()

    def __call__(self, text: str, language: str | None = None) -> str:
        """`language` is `zh` or `en`; by default the text decides. Surrounding spaces are kept."""
        language = language or grammar_for(text)
        # Text without digits is left alone: the English grammar takes tens of milliseconds a sentence.
        if language is None or not _DIGIT.search(text):
            return text
        words = _ESCAPE.sub(r"\1", self._library.normalize(text, lang=language))
        return text.replace(text.strip(), words, 1)
