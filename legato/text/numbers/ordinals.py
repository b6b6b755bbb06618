"""Ordinals that are written with an ending, and Roman numerals."""

import re

from legato.text.numbers.grammar import ENDS, STARTS, Grammar
from legato.text.numbers.values import WHOLE, whole_of
from legato.text.roman import roman_value
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of

_LARGEST = 10**9


def add_classes(classes: Classes, grammar: Grammar) -> None:
    endings = any_of(grammar.ordinal_endings)

    @classes.on(r"\dIVX", rf"{STARTS}(?:(?P<digits>{WHOLE})\.?|(?P<roman>[IVX]+))(?P<ending>{endings}){ENDS}")
    def ordinal(stretch: Stretch, match: re.Match[str]) -> Token | None:
        number = roman_value(match["roman"]) if match["roman"] else whole_of(match["digits"][:20])
        around, ending = grammar.around(stretch, *match.span()), match["ending"]
        if not 0 < number <= _LARGEST or (
            match["roman"] and not re.fullmatch(grammar.roman_ordinals, match[0])
        ):
            return None
        if ending in "°º" and f".{ending}" not in match[0]:
            # People type either sign for both an ordinal and degrees.
            if around.after in ("C", "F", "c"):
                return None
            if ending == "°" and not re.fullmatch(grammar.ranked, around.after.lower()):
                return None
        return Token(Kind.ORDINAL, grammar.ordinal(number, grammar.ordinal_endings[ending], around))

    @classes.on("IVXivx", r"(?:[IVX]+|[ivx]+)(?![\w'-])")
    def roman(stretch: Stretch, match: re.Match[str]) -> Token | None:
        number, before = roman_value(match[0].upper()), grammar.around(stretch, *match.span()).before
        return (
            Token(Kind.NUMBER, grammar.spell(number)) if number and before in grammar.before_roman else None
        )
