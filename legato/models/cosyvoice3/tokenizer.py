"""Qwen2's byte-level BPE, with the tokens that CosyVoice3 appends to it.

The BPE itself knows no special token. So no text can become a control token: only tags are looked for.
"""

import re
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from legato.errors import ConfigurationError
from legato.nn.checkpoint import read_json

FILES = ("vocab.json", "merges.txt", "tokenizer_config.json")
END_OF_PROMPT = "<|endofprompt|>"

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SOUNDS = """
    [breath] <strong> </strong> [noise] [laughter] [cough] [clucking] [accent] [quick_breath] <laughter>
    </laughter> [hissing] [sigh] [vocalized-noise] [lipsmack] [mn]
"""
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW"
_PINYIN = """
    a ai an ang ao b c ch d e ei en eng f g h i ian in ing iu ià iàn iàng iào iá ián iáng iáo iè ié iòng ióng
    iù iú iā iān iāng iāo iē iě iōng iū iǎ iǎn iǎng iǎo iǒng iǔ j k l m n o ong ou p q r s sh t u uang ue un
    uo uà uài uàn uàng uá uái uán uáng uè ué uì uí uò uó uā uāi uān uāng uē uě uī uō uǎ uǎi uǎn uǎng uǐ uǒ vè
    w x y z zh à ài àn àng ào á ái án áng áo è èi èn èng èr é éi én éng ér ì ìn ìng í ín íng ò òng òu ó óng
    óu ù ùn ú ún ā āi ān āng āo ē ēi ēn ēng ě ěi ěn ěng ěr ī īn īng ō ōng ōu ū ūn ǎ ǎi ǎn ǎng ǎo ǐ ǐn ǐng ǒ
    ǒng ǒu ǔ ǔn ǘ ǚ ǜ
"""
_ARPABET = sorted(
    _CONSONANTS.split() + [vowel + stress for vowel in _VOWELS.split() for stress in ("", "0", "1", "2")]
)

SOUNDS = tuple(_SOUNDS.split())
PRONUNCIATIONS = tuple(f"[{symbol}]" for symbol in _ARPABET + _PINYIN.split())
TAGS = SOUNDS + PRONUNCIATIONS
"""The appended tokens that a caller may write."""
APPENDED = (END_OF_PROMPT, *SOUNDS, "<|endofsystem|>", *PRONUNCIATIONS)
"""Their order fixes their ids."""

_TAG = re.compile(f"({'|'.join(map(re.escape, TAGS))})")


def split_at_tags(text: str) -> list[str]:
    """Plain text at the even indices, which may be empty, and a tag at each odd one."""
    return _TAG.split(text)


class TextTokenizer:
    """Turns text into CosyVoice3's token ids."""

    def __init__(self, folder: Path) -> None:
        try:
            bpe = models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt"))
        except Exception as error:  # the library raises no narrower type
            raise ConfigurationError(f"cannot read the tokenizer in {folder}: {error}") from error
        self._bpe = Tokenizer(bpe)
        self._bpe.normalizer = normalizers.NFC()
        self._bpe.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(_WORDS), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        qwens_own = read_json(folder / "tokenizer_config.json").get("added_tokens_decoder", {})
        first = max([self._bpe.get_vocab_size(), *(int(number) + 1 for number in qwens_own)])
        self._appended = {token: first + offset for offset, token in enumerate(APPENDED)}
        self.end_of_prompt = self._appended[END_OF_PROMPT]
        self.size = first + len(APPENDED)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for number, piece in enumerate(split_at_tags(text)):
            ids += [self._appended[piece]] if number % 2 else self._bpe.encode(piece).ids
        return ids
