"""The deployment's own readings of words and phrases."""

import functools
import re
import unicodedata

from legato.text.common import ipa_token
from legato.text.length import CJK
from legato.text.markup.tags import clean_ipa
from legato.text.tokens import Classes, Kind, Stretch, Token

_HEAD = re.compile(rf"[^\W_{CJK}]+|\S")
_INSIDE_A_WORD = re.compile(rf"(?<=[^\W_{CJK}])(?:[^\W_{CJK}]|'(?!s\b)\w|[.@]\w)")
_POSSESSIVE = re.compile(r"'s\b")


@functools.lru_cache(maxsize=8)
def lexicon_classes(entries: tuple[tuple[str, str], ...], takes_ipa: bool) -> Classes:
    """An entry in lower case is found in any case. One with capitals is found as written, or in capitals."""
    by_head: dict[str, list[tuple[str, str]]] = {}
    for written, reading in sorted(entries, key=lambda entry: (-len(entry[0]), entry[0].islower())):
        written = unicodedata.normalize("NFC", " ".join(written.replace("’", "'").split()))
        is_usable = not _is_ipa(reading) or (takes_ipa and clean_ipa(reading))
        if is_usable and (head := _HEAD.match(written)):
            by_head.setdefault(head[0].lower(), []).append((written, reading))
    classes = Classes()

    def look_up(stretch: Stretch, match: re.Match[str]) -> Token | None:
        for written, reading in by_head.get(match[0].lower(), ()):
            end = match.start() + len(written)
            found = stretch.text[match.start() : end]
            is_found = found.lower() == written or found in (written, written.upper())
            if is_found and not _INSIDE_A_WORD.match(stretch.text, end):
                possessive = "'s" if _POSSESSIVE.match(stretch.text, end) else ""
                is_ipa = _is_ipa(reading)
                token = (
                    ipa_token(clean_ipa(reading), bool(possessive))
                    if is_ipa
                    else Token(Kind.WORD, reading + possessive)
                )
                token.end = end + len(possessive)
                return token
        return None

    if by_head:
        classes.on(r"\S", _HEAD.pattern)(look_up)
    return classes


def _is_ipa(reading: str) -> bool:
    return reading.startswith("/")
