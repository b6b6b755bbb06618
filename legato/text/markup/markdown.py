"""Markdown within a line, and the marks that cite a source."""

import re

from legato.text.abbreviations import ENGLISH
from legato.text.lookahead import Match, Pattern
from legato.text.markup.scanner import Block, Rules, Scanner, in_prose
from legato.text.plain import CELL, Mark
from legato.text.vocabulary import UNFINISHING, any_of, word_set

RULES = Rules()

_TARGET = r"\((?:[^()\s]|\([^()\s]{0,200}\)){0,2048}+(?: \"[^\"\n]{0,200}\")?\)"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_TAKES_A_NUMBER = UNFINISHING - {"in", "by", "from", "and", "that"} | word_set(
    "press dial enter type choose select option key button step list array vector interval range set returns "
    "gives sort equals"
)
_TAKES_A_POWER = word_set(
    "sec sin cos tan log mol meter meters metre metres feet foot inch inches mile miles"
)
_EXTENSIONS = any_of("Com Org Net Js Py Pdf Txt Exe Jpg Png")
_ONE_LETTER = "AÀÈÉYАВИКОСУЯ"
"""Words that may open a sentence."""
_BEFORE_A_KEY = re.compile(
    r"(?i)\b(?:press|dial|hit|tap|push|enter|select|drück|wähl|puls|marque|appu[iy]|compos|prem)\w*"
    r"(?: [^.!?*]{0,60})?(?<!\d) \W?\Z"
)
_NAMES_A_KEY = Pattern(r"\W?[ -](?i:key|button|symbol|sign|character|wildcard|taste)(?!\w)")
_EMPHASIS_ENDS = Pattern(r"[^*\n]{0,60}+(?<=\S)\*")
_LAST_WORD = re.compile(r"([^\W\d_]*)( ?)\Z")
_READ_NUMBER = re.compile(r" \[\d+\][^.!?]*\Z")
_SPEECH_FOLLOWS = Pattern(r" ?\w")


RULES.drop("[", rf"\[\[?\^?\d{{1,3}}\]?\]{_TARGET}")
RULES.drop(
    "[",
    r"(?i)\[(?:\^\w{1,30}\^?|citation needed"
    r"|(?:cite|citation|source|ref|doc|web|note)[ :_]{0,2}\d[\d, ]{0,30}|cite_start)\]",
)
RULES.drop("【", r"【(?:[^【】†\n]{0,40}†[^【】\n]{0,120}|\d{1,3}(?::\d{1,3})?)】")
RULES.drop(":", r":contentReference\[oaicite:\d{1,4}\]\{index=\d{1,4}\}")


@RULES.on("[", r"\[[1-9]\d{0,2}(?:(?:, ?|[-–])[1-9]\d{0,2}){0,8}\]", in_prose)
def _citation(scanner: Scanner, match: Match) -> bool:
    """Not the `[1]` of `Press [1]`, `x[1]` or `the list [3, 1, 2]`."""
    line = scanner.layout.line
    last = _LAST_WORD.search(line[-32:])
    assert last is not None
    word, spaced = last.groups()
    numbers = [int(number) for number in re.findall(r"\d+", match[0])]
    if not line or numbers != sorted(numbers) or line.rstrip()[-1:] in ":=":
        return False
    if spaced and _READ_NUMBER.search(line):
        return False  # the second of `Press [1] for sales, [2] for help`
    return word.lower() not in _TAKES_A_NUMBER if spaced else not (len(word) == 1 and word.isascii())


@RULES.on(_SUPERSCRIPTS + "⁽", rf"⁽?[{_SUPERSCRIPTS}]{{1,3}}(?:[,˒][{_SUPERSCRIPTS}]{{1,3}}){{0,8}}⁾?")
def _footnote(scanner: Scanner, match: Match) -> bool:
    return follows_prose(scanner)


def follows_prose(scanner: Scanner) -> bool:
    """Whether a raised number here points to a note. After a number, a unit or a variable it is a power."""
    line = scanner.layout.line[-32:]
    word = re.search(r"[^\W\d_]{3,}\Z", line)
    return line[-1:] in '.,;:!?"”%。，' or (
        word is not None and word[0].isalpha() and word[0] not in _TAKES_A_POWER
    )


RULES.drop("![", r"!?\[(?=(?:[^\[\]\n]|\[[^\[\]\n]{0,100}\]){0,300}+\]\()")
RULES.drop("]", rf"\]{_TARGET}")


@RULES.on("]", r"\]\((?=data:|https?://)")
def _endless_target(scanner: Scanner, match: Match) -> None:
    scanner.hide(Block.ADDRESS, r"[)\s]", match)


# People leave out an address's query, and it may be longer than a segment.
RULES.drop("?#", r"(?<=(?:://|www\.)\S{1,120})(?:#|\?(?![A-Z][a-z]{0,8}+[ ,']))\S{0,2047}[\w=/%&-]")


@RULES.on(".!?", r"(?<=\w\w).(?=([A-Z][a-z]{0,8}+)[ ,'])", in_prose)
@RULES.on(
    ".!?",
    r"(?<=\p{L}{2}|[\d)%]|[ap]\.m)(?<![/\\@]\S{0,80}|\w\w\.\p{Ll}{1,40})"
    rf"(?:\.(?=\*{{0,2}}(?!{_EXTENSIONS}(?!\w))"
    rf"(?:\p{{Lu}}'?\p{{Ll}}{{1,24}}+|OK|I|[{_ONE_LETTER}](?= \p{{Ll}}))"
    r"(?![\w(@]|\.\p{Ll}|\S{0,40}@))|[!?]{1,3}(?=\*{0,2}\p{Lu}|\p{Ll}{2}))",
    in_prose,
)
@RULES.on(".!?", r"(?<=[\w)%])[.!?]{1,3}(?=[¿¡])", in_prose)
def _stop_without_a_space(scanner: Scanner, match: Match) -> bool:
    """Agents join the text before a tool call to the text after it, as in `Let me check that.Your order`."""
    if match.lastindex and match[1] not in ENGLISH.openers:
        return False  # after an address, only a word that often opens a sentence will do
    scanner.copy(match)
    scanner.space(match)
    return True


@RULES.on("-", r"(?<=[\s`])-(?=[A-Za-z])", lambda scanner: not in_prose(scanner))
def _flag(scanner: Scanner, match: Match) -> None:
    scanner.mark("-", Mark("", "flag"), match)


@RULES.on("|")
def _cell(scanner: Scanner, match: Match) -> None:
    scanner.put(CELL, match)


@RULES.on("`", "`{1,3}")
def _code(scanner: Scanner, match: Match) -> None:
    scanner.layout.in_code = not scanner.layout.in_code


@RULES.on("*", r"(?<=\d)\*\*(?=\d{1,3}(?![\d*]))")
def _power(scanner: Scanner, match: Match) -> None:
    scanner.put("^", match)


@RULES.on("*", r"""(?<=[ "'“‘(`\\])\*(?:(?P<code>(?=#?\d{2,3}(?![\w%*]|[.,]\d)))|(?![\w*$€£\[(]|["“]\w))""")
def _star_key(scanner: Scanner, match: Match) -> bool:
    """The `*` of a telephone, alone or in a code such as `*67`."""
    line = scanner.layout.line
    if match["code"] is not None:
        is_key = bool(line) and not line[-2:-1].isdigit() and not scanner.ahead(_EMPHASIS_ENDS, match)
    else:
        is_key = bool(_BEFORE_A_KEY.search(line) or scanner.ahead(_NAMES_A_KEY, match))
    if is_key:
        scanner.put("*", match)
    return is_key


@RULES.on("*", r"(?<=[\d)]|(?<![\w*])[a-z])\*(?=[\d(]|[a-z](?![\w*]))|(?<=[\w)%] \\?)\*(?= [\w($])")
def _times(scanner: Scanner, match: Match) -> None:
    scanner.put("×", match)


@RULES.on("*", r"(?<!\*)\*(?=[^*`\n]{0,80}+`)", lambda scanner: scanner.layout.in_code)
def _star_in_code(scanner: Scanner, match: Match) -> None:
    scanner.copy(match)


@RULES.on("*", r"\*{4,16}+(?=[ -]?\d)")
def _masked_digits(scanner: Scanner, match: Match) -> None:
    scanner.put("••", match)


RULES.drop("*", r"\*{1,8}")
RULES.drop("~", "~~")


@RULES.on("_", r"(?<=[^\W_])_(?=[^\W_])|(_{1,8})")
def _underscore(scanner: Scanner, match: Match) -> None:
    if not match[1]:
        scanner.copy(match)
    elif scanner.layout.line[-1:].isalnum() and scanner.ahead(_SPEECH_FOLLOWS, match):
        scanner.space()
