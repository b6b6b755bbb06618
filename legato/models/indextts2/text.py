"""The text front end: numbers into words, punctuation into the few marks the model knows, then pieces."""

import re
from collections.abc import Callable
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from legato.errors import ConfigurationError

_HAN = "\u4e00-\u9fff"
_CJK = re.compile(
    "([\u1100-\u11ff\u2e80-\ua4cf\ua840-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff65-\uffdc\U00020000-\U0002ffff])"
)
_FINALS = "[aeiouvü]|[ae]i|ao|ou|[aeiuvü]n|[aeio]ng|i(?:[aeu]|a[no]|[ao]ng)|u(?:[aeio]|ai|ang?)|[vü](?:e|an)"
_PINYIN = rf"(?<![a-z])(?:(?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?(?:{_FINALS})|er|ng)[1-5](?![0-9])"
_HAS_PINYIN = re.compile(_PINYIN, re.IGNORECASE)
_IS_UMLAUT = re.compile(r"(?<=[jqx])u|ü", re.IGNORECASE)
_HYPHENATED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+)+")
# What the number grammars would misread: a tone as a digit, and the joint in a name or a term as a minus.
_JOINT = "\ue000"
_SHIELDED = re.compile(rf"({_PINYIN}|{_JOINT}|(?<=[{_HAN}])[-·—](?=[{_HAN}]))", re.IGNORECASE)
_IS = re.compile(r"\b(what|where|who|which|how|t?here|it|s?he|that|this)['’]s\b", re.IGNORECASE)
_ELLIPSIS = re.compile(r"\.\.\.|,,,|，，，|……")
_FOLDS = {
    ",": "：:；;，、",
    ".": "。",
    "!": "！",
    "?": "？",
    " ": "\n",
    "-": f"·—～~{_JOINT}",
    "'": '"“”‘’（）()《》【】[]「」',
}
_FOLD = str.maketrans({mark: plain for plain, marks in _FOLDS.items() for mark in marks})


def normalise(text: str, read_numbers: Callable[[str, str], str]) -> str:
    """`read_numbers` takes a stretch of text and its language, `zh` or `en`."""
    chinese = re.search(f"[{_HAN}]", text) or _HAS_PINYIN.search(text) or not re.search("[A-Za-z]", text)
    text = _IS.sub(r"\1 is", text)
    parts = _SHIELDED.split(_HYPHENATED.sub(lambda term: term[0].replace("-", _JOINT), text))
    parts[0::2] = [read_numbers(part, "zh" if chinese else "en") for part in parts[0::2]]
    parts[1::2] = [_IS_UMLAUT.sub("v", part) for part in parts[1::2]]
    return _ELLIPSIS.sub("…", "".join(parts)).translate(_FOLD)


def spaced(text: str) -> str:
    """As the pieces were trained: in upper case, with each CJK character a word of its own."""
    return " ".join(_CJK.sub(r" \1 ", text).upper().split())


class TextEncoder:
    def __init__(self, path: Path, read_numbers: Callable[[str, str], str]) -> None:
        try:
            self._pieces = SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise ConfigurationError(f"cannot read {path}: {error}") from error
        self._read_numbers = read_numbers

    def __call__(self, text: str) -> list[int]:
        return self._pieces.encode(spaced(normalise(text, self._read_numbers)))
