"""Removes what is only for the eye or for a program, in any language, as the text arrives.

A markdown or HTML parser would need the whole document, and would not say where each character came from.
Each rule here needs one mark alone, so that emphasis or a link may open in one segment and close in the next.
"""

import functools

from legato.contract.text import TextNeeds
from legato.text.markup import characters, directions, hidden, latex, lines, markdown, own, tags
from legato.text.markup.scanner import Rules, Scanner

__all__ = ["Scanner", "rules_for"]


@functools.lru_cache(maxsize=16)
def rules_for(needs: TextNeeds, verbatim: bool) -> Rules:
    """The first rule that takes a character has it."""
    if verbatim:
        return Rules(characters.INVISIBLE, lines.ENDS, own.rules(needs))
    return Rules(
        *(tags.OPENAI_CITATIONS, characters.INVISIBLE, lines.JOINS, lines.ENDS, own.rules(needs)),
        *(characters.RUNS, hidden.FRONT_MATTER, lines.STARTS, tags.UNFINISHED, hidden.RULES, tags.RULES),
        *(directions.RULES, latex.RULES, characters.RULES, markdown.RULES),
    )
