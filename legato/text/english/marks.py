"""English readings of what `<spell>` and `<say-as>` hold."""

import re

from legato.text.english.dates import date_in_order
from legato.text.english.numerals import NUMBER, number, ordinal, spell
from legato.text.plain import SAID
from legato.text.roman import roman_value
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_table

CLASSES = Classes()

_NAMES = word_table("@=at, .=dot, _=underscore, +=plus, /=slash, #=hash, &=and, *=star, $=dollar, %=percent")
_NAMES |= {"!": "exclamation mark", "?": "question mark"}


@CLASSES.on(SAID)
def _said(stretch: Stretch, match: re.Match[str]) -> Token | None:
    mark = stretch.plain.mark_at(match.start())
    text = str(roman_value(mark.text) or mark.text)
    if mark.style == "characters":
        names = (_NAMES.get(char) or spell(char) for char in mark.text)
        return Token(Kind.CODE, ", ".join(filter(None, names)))
    if mark.style == "digits":
        groups = ", ".join(map(spell, re.findall(r"[^\W_]+", mark.text)))
        return Token(Kind.CODE, "plus " * mark.text.startswith("+") + groups)
    if mark.style == "cardinal" and (found := re.fullmatch(f"(-?)({NUMBER})", text)):
        return Token(Kind.NUMBER, "minus " * len(found[1]) + number(found[2]))
    if mark.style == "ordinal" and (found := re.fullmatch(r"(\d[\d,]{0,14})(?:st|nd|rd|th|\.)?", text)):
        return Token(Kind.ORDINAL, ordinal(int(found[1].replace(",", ""))))
    if mark.style == "date" and (words := date_in_order(mark.text, mark.detail)):
        return Token(Kind.DATE, words)
    return Token(Kind.WORD, "beep") if mark.style == "bleep" else None
