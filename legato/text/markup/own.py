"""The markup that a model declares as its own, which passes through as it was written."""

import re

import regex

from legato.contract.text import TextNeeds
from legato.text.lookahead import Match
from legato.text.markup.characters import visible
from legato.text.markup.scanner import Rules, Scanner
from legato.text.plain import SAID, SPAN_END, SPEAKER, TAG, Mark

MAX_DESCRIPTION = 500


def rules(needs: TextNeeds) -> Rules:
    own = Rules()
    for enclosure in needs.descriptions:
        opening, closing = regex.escape(enclosure.opening), regex.escape(enclosure.closing)
        inner = rf"{opening}[^{opening}{closing}]{{0,80}}{closing}|" if len(enclosure.opening) == 1 else ""
        pattern = rf"{opening}(?>{inner}(?s:.)){{0,{MAX_DESCRIPTION}}}?{closing}(?=\s{{0,40}}\S)"
        own.on(regex.escape(enclosure.opening[0]), pattern, lambda scanner: scanner.blank)(_description)
    if needs.speakers:
        _add_speakers(own, needs.speakers)
    if needs.tags or needs.tag_patterns or needs.pronunciations:
        _add_tags(own, needs)
    return own


def _description(scanner: Scanner, match: Match) -> bool:
    if re.fullmatch(
        r"\([\d\W]*\)|\((?:[A-Za-z]|[ivx]{2,4}|[一二三四五六七八九十]{1,2})\)",
        match[0].replace("（", "(").replace("）", ")"),
    ):
        return False  # the `(1)` of a list, or an area code
    scanner.description, scanner.blank = visible(match[0]), False
    scanner.exclude(match)
    return True


def _add_speakers(own: Rules, labels: tuple[str, ...]) -> None:
    by_name = {label.rstrip(":"): label for label in labels}
    names = "|".join(map(regex.escape, by_name))

    @own.on("".join(regex.escape(label[0]) for label in labels), rf"(?<![A-Za-z0-9])({names}) ?[:：]")
    def speaker(scanner: Scanner, match: Match) -> None:
        scanner.mark(SPEAKER, Mark(by_name[match[1]]), match)
        scanner.exclude(match)


def _add_tags(own: Rules, needs: TextNeeds) -> None:
    tags = frozenset(needs.tags)
    tag, pronunciation = (
        re.compile("|".join(f"(?:{pattern})" for pattern in patterns) or "(?!)")
        for patterns in (needs.tag_patterns, needs.pronunciations)
    )

    @own.on(r"\[{<", r"\[[^\[\]\n]{1,120}\]|\{[^{}\n]{1,120}\}|<[^<>\n]{1,120}>")
    def declared(scanner: Scanner, match: Match) -> bool:
        written = match[0]
        if pronunciation.fullmatch(written):
            scanner.mark(SAID, Mark(written, "own"), match)
        elif written in tags or tag.fullmatch(written):
            scanner.mark(SPAN_END if written.startswith("</") else TAG, Mark(written), match)
            scanner.exclude(match)
        else:
            return False
        return True

    if needs.pronunciations:
        own.on("A-Za-z", r"(?<![A-Za-z0-9])[A-Za-z][A-Za-zÜü0-9]{0,15}+(?![A-Za-z0-9])")(declared)
