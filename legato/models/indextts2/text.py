"""The text front end: numbers into words, punctuation into the few marks the model knows, then pieces."""

import logging
import re
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from legato.contract.text import TextNeeds
from legato.errors import ConfigurationError
from legato.models.normalisation import HAN, grammar_for, read_numbers, simplified
from legato.text.language import Language

log = logging.getLogger(__name__)

_FINALS = "[aeiouvü]|[ae]i|ao|ou|[aeiuvü]n|[aeio]ng|i(?:[aeu]|a[no]|[ao]ng)|u(?:[aeio]|ai|ang?)|[vü](?:e|an)"
_PINYIN = rf"(?i:(?:(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?(?:{_FINALS})|er|ng)[1-5])"
"""A syllable with its tone, which stands in for a character."""

_NO_LONE_LETTER = "(?![A-Za-zÜü][1-5](?![A-Za-z]))"
"""Outside Chinese text, `A4` is a size of paper."""

NEEDS = TextNeeds(
    pronunciations=(f"{_NO_LONE_LETTER}(?:{_PINYIN})+",),
    keeps_punctuation=True,
    min_chars=120,  # the makers join sentences, and pause only between the pieces
    assumed_language="zh",
)

_CJK = re.compile(
    "([\u1100-\u11ff\u2e80-\ua4cf\ua840-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff65-\uffdc\U00020000-\U0002ffff])"
)
_SYLLABLE = re.compile(rf"(?<![A-Za-z]){_PINYIN}(?![0-9])")
_CHINESE = re.compile(rf"[{HAN}，。！？；：、]|{_NO_LONE_LETTER}{_SYLLABLE.pattern}")
_UMLAUT = re.compile(r"(?<=[jqx])u|ü", re.IGNORECASE)
_HYPHENATED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+)+")
# What the number grammars would misread: a tone as a digit, and the joint in a name or a term as a minus.
_JOINT = "\ue000"
_SHIELDED = re.compile(rf"({_SYLLABLE.pattern}|{_JOINT}|(?<=[{HAN}])[-·—](?=[{HAN}]))")
_IS = re.compile(r"\b(what|where|who|which|how|t?here|it|s?he|that|this)['’]s\b", re.IGNORECASE)
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_ELLIPSIS = re.compile(r"\.\.\.|,,,|……")
_FOLDS = {
    ",": ":;、",
    " ": "\n",
    "-": f"·—~{_JOINT}",
    "'": '"“”‘’()《》【】[]「」',
}
_FOLD = str.maketrans({mark: plain for plain, marks in _FOLDS.items() for mark in marks})
_UNKNOWN_PIECES_SHOWN = 10


def normalise(text: str, language: str = "", *, verbatim: bool = False) -> str:
    """`verbatim` keeps every word and digit, and only changes the script to one that the pieces cover."""
    text = simplified(text)
    if not verbatim and (grammar := _grammar(text, language)):
        joined = _HYPHENATED.sub(lambda term: term[0].replace("-", _JOINT), _IS.sub(r"\1 is", text))
        parts = _SHIELDED.split(joined) if grammar == "zh" else re.split(f"({_JOINT})", joined)
        parts[::2] = [read_numbers(part, grammar) for part in parts[::2]]
        text = "".join(parts).replace("$", ".") if grammar == "zh" else "".join(parts)
    text = _SYLLABLE.sub(lambda syllable: _UMLAUT.sub("v", syllable[0]), text)
    return _ELLIPSIS.sub("…", text.translate(_HALF_WIDTH).replace("。", ".")).translate(_FOLD)


def _grammar(text: str, language: str) -> str | None:
    """The makers decide once for a whole text. In a segment of one, the marks may be all that is Chinese."""
    if _CHINESE.search(text):
        return "zh"
    if Language.parse(language).code:
        return grammar_for(text, language)
    if not any(map(str.isalpha, text)):
        return "zh"
    # The model has no digits, so English has the benefit of the doubt where there are only names.
    has_only_names = text.isascii() and not re.search(r"\b[a-z]{2}", text)
    return "en" if has_only_names else grammar_for(text)


def spaced(text: str) -> str:
    """As the pieces were trained: in upper case, with each CJK character a word of its own."""
    return " ".join(_CJK.sub(r" \1 ", text).upper().split())


class TextEncoder:
    """Normalises a text, and turns it into IndexTTS2's token ids."""

    def __init__(self, path: Path) -> None:
        try:
            self._pieces = SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise ConfigurationError(f"cannot read {path}: {error}") from error

    def __call__(self, text: str, language: str = "", *, verbatim: bool = False) -> list[int]:
        text = spaced(normalise(text, language, verbatim=verbatim))
        ids: list[int] = self._pieces.encode(text)
        if (unknown := self._pieces.unk_id()) in ids:
            pieces = self._pieces.encode(text, out_type=str)
            missing = [piece for piece, number in zip(pieces, ids, strict=True) if number == unknown]
            log.warning(
                "IndexTTS2 has no token for %d parts of a segment, and will not say them: %s",
                len(missing),
                [piece[:8] for piece in dict.fromkeys(missing)][:_UNKNOWN_PIECES_SHOWN],
            )
        return ids
