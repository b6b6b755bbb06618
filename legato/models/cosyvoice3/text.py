"""The text front end: numbers into words, and punctuation as the makers leave it."""

import re

from legato.contract.text import Enclosure, TextNeeds
from legato.models.cosyvoice3.tokenizer import END_OF_PROMPT, PRONUNCIATIONS, SOUNDS, split_at_tags
from legato.models.normalisation import HAN, grammar_for, read_numbers, without_spaces

SYSTEM = "You are a helpful assistant."

NEEDS = TextNeeds(
    tags=SOUNDS,
    pronunciations=("|".join(map(re.escape, PRONUNCIATIONS)),),
    descriptions=(Enclosure(SYSTEM, END_OF_PROMPT),),
    keeps_punctuation=True,
    min_chars=60,  # the makers' shortest piece: 20 Chinese characters
)

_STOPS = ".?!;:"
_CHINESE_STOPS = "。？！；：、.?!;"
_CHINESE_MARKS = str.maketrans({"²": "平方", "³": "立方", ".": "。", **dict.fromkeys("（）【】`")})
_CLOSING_COMMAS = re.compile(r"(?<![，,、])[，,、]+$")
_CHINESE_OR_JAPANESE = re.compile(f"[{HAN}\u3040-\u30ff]")


def normalise(text: str, language: str = "") -> str:
    pieces = split_at_tags(text.strip())
    words = " ".join(pieces[::2])
    if grammar := grammar_for(words, language):
        pieces[::2] = [read_numbers(piece, grammar) for piece in pieces[::2]]
    text = "".join(pieces)
    if not _CHINESE_OR_JAPANESE.search(text):
        return _with_single_stops(text, _STOPS)
    if grammar == "zh":
        text = without_spaces(text.replace("\n", "")).replace(" - ", "，")
        text = _CLOSING_COMMAS.sub("。", text.translate(_CHINESE_MARKS).replace("——", " "))
    return _with_single_stops(text, _CHINESE_STOPS)


def _with_single_stops(text: str, stops: str) -> str:
    """The text ends with a stop, and a stop with no words before it is dropped."""
    return re.sub(f'(?:^|(?<=[{stops}])|(?<=[{stops}]["”]))[{stops}]+', "", text + stops[0])
