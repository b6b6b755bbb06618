"""Ordinals that are written with an ending, and Roman numerals."""

import re

from legato.text.numbers.grammar import ENDS, STARTS, Grammar
from legato.text.numbers.values import WHOLE, whole_of
from legato.text.roman import roman_value
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_set

_LARGEST = 10**9
_KINGS = word_set("""
    alfonso alfons benedikt benedicto benoît benedetto carlos carlo charles karl eduardo edward édouard
    enrique henri heinrich felipe philippe philipp fernando ferdinand friedrich federico georg george jorge
    johannes juan jean giovanni leo león léon leone louis ludwig luis luigi napoleon napoleón napoléon otto
    pablo paul paolo pedro pius pío pie pio ramses ramsés ramsès wilhelm guillermo guillaume emanuele
""")
_QUEENS = word_set("elisabeth élisabeth elizabeth elisabetta isabel katharina catalina catherine maría juana")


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

    # Not the Spanish word "vi", nor an initial.
    @classes.on("IVXivx", r"(?!vi\b|[IVX]\. [A-Z])([IVX]+|[ivx]+)(?![\w'-])(\.(?= [a-z]|,))?")
    def roman(stretch: Stretch, match: re.Match[str]) -> Token | None:
        number, before = roman_value(match[1].upper()), grammar.around(stretch, *match.span()).before
        if number and before in grammar.before_roman:
            return Token(Kind.NUMBER, grammar.spell(number), end=match.end(1))
        if number and match[1].isupper() and (before in _KINGS or before in _QUEENS):
            words = grammar.regnal(number, is_queen=before in _QUEENS)
            return Token(Kind.WORD, words) if words else None
        return None
