"""Text to VoxCPM2's token ids."""

import re

from tokenizers import Tokenizer

AUDIO_START, REFERENCE_START, REFERENCE_END = 101, 103, 104

_HAN_WORD = re.compile("[\u4e00-\u9fff]{2,}")
_BRACKETS = re.compile(r"[()（）]")


class TextEncoder:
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


def target_text(text: str, instructions: str) -> str:
    """A description of the voice or style goes first, in brackets that its own must not close."""
    description = _BRACKETS.sub("", instructions).strip()
    return re.sub(r"\s+", " ", f"({description}){text}" if description else text)
