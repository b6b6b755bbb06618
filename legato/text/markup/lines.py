"""The structure that lines give: paragraphs, headings, lists, quotes and fences, and wrapped prose."""

import re

from legato.text.lookahead import Match, Pattern
from legato.text.markup.scanner import LOOKBEHIND, Block, Rules, Scanner
from legato.text.plain import PARAGRAPH, THOUSANDS
from legato.text.roman import roman_value
from legato.text.vocabulary import UNFINISHING, any_of, word_set

JOINS, ENDS, STARTS = Rules(), Rules(), Rules()

_BREAKS = r"\r\n\x0b\x0c\x85\u2028\u2029"
_NEWLINE = rf"(?:\r\n|[{_BREAKS}])"
_SPACE = rf"[^\S{_BREAKS}]"
LINE_END = rf"{_SPACE}{{0,80}}+(?![^{_BREAKS}])"
_BULLETS = "-*+•◦▪▫‣⁃●○■□–—·➤►▶"
_WRAPPED = 56
"""A line of prose this long may have been wrapped by an editor, in mid-sentence."""
_ITEM_WORDS = 5
"""The most in an item of a list that has no marks."""

_BLOCK = Pattern(
    rf"(?:> ?){{0,8}}+(?:[{_BULLETS}]\s|\(?(?:\d{{1,3}}|[a-z]|[ivx]{{2,4}})[.)]{{1,2}}\s|[#|•⁃]|```|~~~|---"
    r"|===|\*\*"
    rf"|{LINE_END})"
)
_FIRST_CHAR = Pattern(r"(?:> ?){0,8}+(.)")
_COMPOUND_STARTS = word_set(
    "well self non anti ex half high low long short full part cross first second third one two three real "
    "open twenty thirty forty fifty sixty seventy eighty ninety"
)


@JOINS.on("-\xad‐", rf"(?<=\p{{L}}{{2}}).{_SPACE}{{0,8}}{_NEWLINE}{_SPACE}{{0,16}}(?=(\w{{1,4}}))")
def _hyphen_at_line_end(scanner: Scanner, match: Match) -> bool:
    if match[1] in ("and", "or", "und", "oder"):
        return False
    last = scanner.layout.line.rpartition(" ")[2].lower()
    if match[0][0] != "\xad" and (last in _COMPOUND_STARTS or "-" in last or not match[1][0].islower()):
        scanner.put("-", match)
    scanner.layout.line = last
    return True


@JOINS.on("\xa0\u2009\u202f", r"(?<=(?<!\d)\d{1,3}).(?=\d{3}(?:[\xa0\u2009\u202f]\d{3}){0,6}+(?!\s?\d))")
def _thousands(scanner: Scanner, match: Match) -> None:
    scanner.put(THOUSANDS, match)


@ENDS.on(_BREAKS, rf"(?<=\r)\n|([{_BREAKS}])")
def _newline(scanner: Scanner, match: Match) -> None:
    if match[1]:
        new_line(scanner, 2 if match[1] == "\u2029" else 1)


def new_line(scanner: Scanner, count: int = 1) -> None:
    """It is a space until the next line shows what it is, so that a sentence before it need not wait."""
    layout = scanner.layout
    scanner.space()
    layout.newlines += count
    if layout.newlines > 1:
        layout.announced = layout.line.endswith((": ", "： ")) or (layout.announced and not layout.line)
        scanner.end_block(PARAGRAPH)
    elif layout.fenced or layout.block in ("heading", "row"):
        layout.announced = layout.line.endswith(": ")
        scanner.end_block()


@ENDS.on(r"\s")
def _space(scanner: Scanner, match: Match) -> None:
    scanner.space()


@ENDS.on(r"\S", "", when=lambda scanner: scanner.layout.newlines)
def _next_line(scanner: Scanner, match: Match) -> bool:
    layout = scanner.layout
    if line := layout.line.rstrip():
        ends = _ends_block(scanner, match, line)
        layout.announced = line[-1] in ":：" or (layout.announced and len(line.split()) <= _ITEM_WORDS)
        if ends:
            scanner.end_block()
    layout.line, layout.newlines, layout.in_code = "", 0, False
    return False


def _ends_block(scanner: Scanner, match: Match, line: str) -> bool:
    if scanner.ahead(_BLOCK, match):
        return True
    words = line.split()
    if line[-1] in ",，、" or words[-1] in UNFINISHING:
        return False
    first = scanner.ahead(_FIRST_CHAR, match)
    if first and first[1].islower():
        most = _ITEM_WORDS if scanner.layout.announced else 2 * line[0].islower()
        return line[-1] == ":" or (len(words) <= most and len(line) < _WRAPPED and not scanner.layout.block)
    return bool(scanner.layout.block) or not _WRAPPED <= len(line) < LOOKBEHIND - 1


def at_start(scanner: Scanner) -> bool:
    return not scanner.layout.line


@STARTS.on("`~", rf"(?:`{{3,8}}|~{{3,8}})+{_SPACE}?([\w+#.-]{{0,32}}){LINE_END}", at_start)
def _fence(scanner: Scanner, match: Match) -> None:
    if re.fullmatch(
        r"think(ing)?|thoughts?|reasoning|(tool|function)[_-](calls?|code|use|outputs?)", match[1]
    ):
        scanner.hide(Block.REASONING, "```|~~~", match)
    else:
        scanner.layout.fenced = not scanner.layout.fenced


STARTS.drop("-=*_|:+—─═", rf"[-=*_|:+—─═ ]{{3,400}}+{LINE_END}", at_start)
STARTS.drop(">", r">(?![=\d$])", at_start)
STARTS.drop("[", rf"\[[^\[\]{_BREAKS}]{{1,60}}\]: {{1,3}}<?https?://[^{_BREAKS}]{{1,2048}}", at_start)
STARTS.drop("[", r"\[\^\w{1,30}\]:|\[![A-Za-z]{3,12}\]|\[[ xX]\] ", at_start)


@STARTS.on("#", r"#{1,6}(?=\s)|#{2,6}", at_start)
def _heading(scanner: Scanner, match: Match) -> None:
    scanner.layout.block = "heading"


@STARTS.on("|", when=at_start)
def _row(scanner: Scanner, match: Match) -> bool:
    scanner.layout.block = "row"
    return False


@STARTS.on(_BULLETS, rf"[{_BULLETS}](?=\s)|[•⁃◦▪‣●](?!•)(?<!••)", at_start)
def _bullet(scanner: Scanner, match: Match) -> None:
    scanner.layout.block = scanner.layout.block or "item"


_LABEL = r"(?!\(\d{3})(?P<whole>\(?(?P<label>\d{1,3}|[ivx]{2,4}|[IVX]{2,4}|[A-Za-z])(?P<end>\.\)|[.)]))"
_AFTER_ORDINALS = (
    "Januar Februar März April Mai Juni Juli August September Oktober November Dezember Jan. Feb. Mär. Apr. "
    "Aug. Sep. Sept. Okt. Nov. Dez. Jahrhundert Geburtstag Jahrestag Etage Platz Klasse Liga Bundesliga "
    "Advent Quartal Auflage"
)
_ORDINAL_USE = Pattern(rf"{_SPACE}{{1,8}}(?:(?i:{any_of(_AFTER_ORDINALS)})(?!\w)|Stock(?!\w| [a-z]))")
_ITEM_TEXT = Pattern(rf"{_SPACE}{{1,8}}(\S)")
_SECOND_ITEM = {
    first: Pattern(rf"[^{_BREAKS}]{{1,120}}?\s\(?{second}[.)]{{1,2}}\s")
    for first, second in (("1", "2"), ("a", "b"), ("A", "B"))
}
_NAMES_A_NUMBER = word_set("step option number no. page chapter part level version plan press or")


@STARTS.on("(0-9A-Za-z", rf"{_LABEL}(?=\s)", at_start)
def _item(scanner: Scanner, match: Match) -> bool:
    label, layout = match["label"], scanner.layout
    if not scanner.ahead(_ITEM_TEXT, match) or layout.fenced:
        return False
    if match["end"] == "." and label != layout.next_item:
        is_initial = len(label) == 1 and label.isalpha() and label not in "ai"
        if is_initial and not (label in "AI" and (layout.announced or layout.block)):
            return False
        if label.isdigit() and scanner.ahead(_ORDINAL_USE, match):
            return False
    _begin_item(scanner, match)
    return True


def _may_hold_an_item(scanner: Scanner) -> bool:
    line = scanner.layout.line
    return line.endswith(": ") or (bool(scanner.layout.next_item) and line.endswith(" "))


@STARTS.on("•⁃(0-9A-Za-z", rf"(?:[•⁃] ?)?{_LABEL}(?=\s)", _may_hold_an_item)
def _item_within_a_line(scanner: Scanner, match: Match) -> bool:
    label, layout = match["label"], scanner.layout
    if label == layout.next_item:
        last = layout.line.split()[-1].lower()
        is_named = (
            last in UNFINISHING - {"and"}
            or last in _NAMES_A_NUMBER
            or (not last[-1].isalnum() and last[-1] not in ".,;:!?)")
        )
        if (match["end"] == "." and is_named and match.start() == match.start("whole")) or not scanner.ahead(
            _ITEM_TEXT, match
        ):
            return False
    elif not (
        layout.line.endswith(": ") and label in _SECOND_ITEM and scanner.ahead(_SECOND_ITEM[label], match)
    ):
        return False
    if layout.line.split()[-1] not in ("and", "or"):
        scanner.end_block()
    _begin_item(scanner, match)
    return True


def _begin_item(scanner: Scanner, match: Match) -> None:
    label, layout = match["label"], scanner.layout
    if label.isdigit():
        layout.next_item = str(int(label) + 1)
    elif len(label) > 1 or (label in "ivxIVX" and label != layout.next_item):
        label, layout.next_item = str(roman_value(label.upper()) or label), ""
    else:
        label, layout.next_item = label.upper(), chr(ord(label) + 1)
    layout.block = layout.block or "item"
    scanner.put(f"{label}:", match, "whole")
