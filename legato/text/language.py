"""Tells English from other languages, well enough to choose the words for numbers and symbols."""

import re

from legato.text.length import CJK

_CJK_CHAR = re.compile(f"[{CJK}]")
_WORD = re.compile(r"[^\W\d_]+")
# Each list leaves out words that are common on the other side too, such as "a", "in", "die" and "was".
_ENGLISH = re.compile(
    "the|and|of|to|is|are|were|it|you|your|we|they|he|she|this|that|with|for|from|at|by|be|have|has|had|not|"
    "my|our|or|but|what|which|there|can|would|about|please|call|costs?|paid|only|today|thanks|hello|yes"
)
_FOREIGN = re.compile(
    "de|la|le|les|el|los|las|un|une|una|uno|et|est|es|en|y|que|il|je|tu|nous|vous|du|des|por|para|con|del|"
    "der|das|und|ist|ich|nicht|ein|eine|mit|sie|wir|zu|um|di|che|per|sono|ho|het|een|van|ik|em|uma|os|"
    "och|og|jest|nie|dan|yang|bir|ve|hola|bonjour|ciao|hallo"
)
_FEW_WORDS = 4


def is_english(text: str, *, so_far: bool | None) -> bool | None:
    """A text that gives no sign continues in the language `so_far`. None means too short to tell."""
    if _CJK_CHAR.search(text):
        return False
    words = _WORD.findall(text.lower())
    english = sum(_ENGLISH.fullmatch(word) is not None for word in words)
    foreign = sum(not word.isascii() or _FOREIGN.fullmatch(word) is not None for word in words)
    if english != foreign:
        return english > foreign
    if so_far is None and (foreign or len(words) > _FEW_WORDS):
        return False
    return so_far
