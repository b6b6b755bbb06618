"""The tokenizer of a random checkpoint."""

import re
import string
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

_HAN = "你好世界"
_SPOKEN = re.compile(rf"[▁a-z][a-z]|[{_HAN}]|<0xE[4-9]>")  # the last is how a Han character's bytes begin


def write_tokenizer(folder: Path, special: Sequence[str], *, prefix_space: bool) -> list[int]:
    """Write a BPE of about 1,200 tokens that spells anything, English in pairs of letters.

    `special` take the first ids. Returns the ids of the tokens that stand for a syllable or so of speech.
    """
    merges = [*product("▁" + string.ascii_lowercase, string.ascii_lowercase), ("你", "好"), ("▁", "你好")]
    tokens = [
        *special,
        *(f"<0x{byte:02X}>" for byte in range(256)),
        *("▁" + string.ascii_letters + string.digits + string.punctuation + _HAN),
        *("".join(pair) for pair in merges),
    ]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(
        prepend_scheme="first" if prefix_space else "never", split=False
    )
    tokenizer.add_special_tokens([AddedToken(token, normalized=False) for token in special])
    tokenizer.save(str(folder / "tokenizer.json"))
    return [number for token, number in vocabulary.items() if _SPOKEN.fullmatch(token)]
