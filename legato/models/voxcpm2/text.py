"""A request's text as VoxCPM2 takes it, and its token ids."""

import re

from tokenizers import Tokenizer

from legato.contract.text import Enclosure, TextNeeds
from legato.models.normalisation import is_chinese, read_numbers, without_spaces

AUDIO_START, REFERENCE_START, REFERENCE_END = 101, 103, 104

_SOUND = r"\[(?i:laughing|laughter|sigh|uhm|shh|(?:question|surprise|dissatisfaction)(?:-[a-z]{1,8})?)\]"
_PINYIN = r"\{[a-zü]{1,6}[1-5]\}"
_ARPABET = r"\{[A-Z]{1,2}[0-2]?(?: [A-Z]{1,2}[0-2]?){0,30}\}"

NEEDS = TextNeeds(
    tag_patterns=(_SOUND,),
    pronunciations=(_PINYIN, _ARPABET),
    descriptions=(Enclosure("(", ")"), Enclosure("（", "）")),
    keeps_punctuation=True,
)

_MARKUP = re.compile(f"({_SOUND}|{_PINYIN}|{_ARPABET})")
_HAN_WORD = re.compile("[\u4e00-\u9fff]{2,}")
_BRACKETS = re.compile(r"[()（）]")
_MINUS = re.compile(r"(?<=[A-Za-z0-9])-(?=\d)")
_SIGNS = {"²": "平方", "³": "立方", "√": "根号", "≈": "约等于", "<": "小于"}
_CHINESE_MARKS = str.maketrans(
    {**_SIGNS, **dict.fromkeys("“”", '"'), **dict.fromkeys("（）【】", " "), "`": ""}
)


class TextEncoder:
    """Turns text into VoxCPM2's token ids."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._unknown = tokenizer.token_to_id("<unk>") or 0

    def __call__(self, text: str) -> list[int]:
        """The model was trained on Chinese a character at a time, so BPE's words are taken apart again."""
        ids = []
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        for number, token in zip(encoding.ids, encoding.tokens, strict=True):
            word = token.replace("▁", "")
            if _HAN_WORD.fullmatch(word) and self._tokenizer.token_to_id(word) is not None:
                ids += [self._tokenizer.token_to_id(character) or self._unknown for character in word]
            else:
                ids.append(number)
        return ids


def leading_description(text: str) -> str:
    """With its brackets; empty if the text has none, or nothing else."""
    depth = 0
    for end, character in enumerate(text, 1):
        depth += (character in "(（") - (character in ")）")
        if depth <= 0:
            return text[:end] if end > 1 and text[end:].strip() else ""
    return ""


def target_text(text: str, instructions: str = "", language: str = "", *, verbatim: bool = False) -> str:
    """`instructions` go first, in brackets that their own must not close."""
    description = leading_description(text)
    words = re.sub(r"\s+", " ", text.removeprefix(description))
    if not verbatim and is_chinese(words, language):
        pieces = _MARKUP.split(words)
        pieces[::2] = map(_read_chinese, pieces[::2])
        words = "".join(pieces)
    if instructions := _BRACKETS.sub("", instructions).strip():
        description = f"({instructions}){description}"
    return re.sub(r"\s+", " ", description) + words


def _read_chinese(text: str) -> str:
    text = read_numbers(_MINUS.sub(" - ", text.replace("=", "等于")), "zh")
    return without_spaces(text).translate(_CHINESE_MARKS).replace("——", " ")
