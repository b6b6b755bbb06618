"""Tags: SSML and its kin, HTML, and inline IPA."""

import html
import re

import regex

from legato.text.lookahead import Match, Pattern, Undecided
from legato.text.markup import hidden
from legato.text.markup.characters import visible
from legato.text.markup.directions import add_break, is_stage_direction
from legato.text.markup.lines import new_line
from legato.text.markup.markdown import follows_prose
from legato.text.markup.mentions import is_lone_tag_mentioned, is_opening_mentioned
from legato.text.markup.scanner import Rules, Scanner
from legato.text.plain import CELL, PARAGRAPH, SAID, Mark
from legato.text.vocabulary import any_of, word_set

OPENAI_CITATIONS, UNFINISHED, RULES = Rules(), Rules(), Rules()

_CONTROLS = word_set("break spell say-as sub phoneme prosody speak emotion speed volume details")
_WITHIN_WORDS = word_set("a b i u s em strong span code kbd mark small big sub sup abbr del ins font tt var")
_PARAGRAPHS = word_set("p h1 h2 h3 h4 h5 h6 blockquote section article table ul ol dl pre hr paragraph")
_LINES = word_set("li tr div dt dd summary details caption figcaption title header footer option sentence")
_CELLS = word_set("td th")
_HTML = _WITHIN_WORDS | _PARAGRAPHS | _LINES | _CELLS | word_set("input button img video audio iframe select")
_EMPTY = word_set("br hr img input break pause")
_FLAGS = word_set("open checked disabled hidden selected required controls reversed async defer markdown")
_STYLES = {
    **dict.fromkeys(("characters", "character", "spell-out", "letters", "verbatim"), "characters"),
    **dict.fromkeys(("digits", "telephone", "number_digit", "vxml:digits"), "digits"),
    **dict.fromkeys(("cardinal", "number"), "cardinal"),
    **{"ordinal": "ordinal", "date": "date", "expletive": "bleep", "bleep": "bleep"},
}

_VALUE = r"""(?:"[^"]{0,4000}"|'[^']{0,4000}'|\\"[^"]{0,400}"|“[^”]{0,400}”|[^\s<>"']{1,400}?(?=\s|/?>))"""
_ATTRIBUTES = (
    rf"(?P<attributes>(?:={_VALUE})?(?:\s{{1,40}}[\w:.-]{{1,40}}(?: ?= ?{_VALUE})?){{0,24}}+)\s{{0,40}}"
)
_ATTRIBUTE = re.compile(r"""([\w:.-]+) ?= ?(?:\\?["“]([^"”]*?)\\?["”]|'([^']*)'|([^\s"']+))""")
_IPA_LETTER = regex.compile(r"[\u0250-\u02ffæðøθŋβχᵻ|]")
_NOT_IPA = regex.compile(r"[^\p{L}\p{M}\u02b0-\u02ff ‿]")
_SHORT_VALUE = r"""(?:\\?["'“](?:[^<>"'”.!?]|(?<=\d)\.){0,200}+["'”]|[\w.-]{1,40}+)"""
_UNFINISHED = Pattern(
    rf"(?i:</?{any_of(hidden.TAG_NAMES | _CONTROLS)}(?:(?: [\w:-]{{1,40}}+)?={_SHORT_VALUE}){{0,8}}+ ?/?>)"
    rf"|<!--|{any_of(hidden.TEMPLATE_BLOCKS)}"
)

OPENAI_CITATIONS.drop("\ue200", "\ue200[^\ue200\ue201]{0,400}\ue201")


def _attributes(match: Match) -> dict[str, str]:
    found = _ATTRIBUTE.findall(match["attributes"])
    return {name.lower(): visible(html.unescape("".join(values))) for name, *values in found}


@UNFINISHED.on("<◁[", "", when=lambda scanner: scanner.final)
def _cut_by_a_flush(scanner: Scanner, match: Match) -> bool:
    """Clients that flush each piece may cut a tag in two. It waits for its other half.

    If the text has ended instead, it is read as text, unless an attribute shows that it was a tag.
    """
    if _UNFINISHED.needs_more(match.string, match.start()) and (
        not scanner.ended or "=" in match.string[match.start() :]
    ):
        raise Undecided
    return False


@RULES.on(
    "<",
    r"<\|(?:start|im_start)\|>assistant|<\|channel\|>(?:final|commentary)|<[|｜][\w▁]{1,40}[|｜]>"
    r"|<[?!](?i:xml|doctype)[^<>]{0,200}>",
)
def _special_token(scanner: Scanner, match: Match) -> None:
    if is_lone_tag_mentioned(scanner, match):
        hidden.say_name(scanner, match, match[0])
    else:
        scanner.exclude(match)
        scanner.space()


@RULES.on("[<", r"\[\[ ?(?P<ipa>[^\[\]<\n]{1,300}?) ?\]\]|<< ?(?P<ipa>[^<>\n]{1,300}?) ?>>")
def _ipa(scanner: Scanner, match: Match) -> bool:
    """Not a wiki's `[[Main Page]]`, a matrix or a quotation."""
    written = match["ipa"]
    is_ipa = _IPA_LETTER.search(written) or (match[0][0] == "[" and written.islower())
    if not is_ipa or regex.search(r"[A-Z\d]", written) or not (ipa := clean_ipa(written)):
        return False
    scanner.mark(SAID, Mark(ipa, "ipa"), match, "ipa")
    return True


def clean_ipa(written: str) -> str:
    """Without slashes, syllable breaks and the bars that some clients put between phonemes."""
    ipa = " ".join(_NOT_IPA.sub("", written.replace("'", "ˈ").replace(":", "ː").replace("g", "ɡ")).split())
    return ipa if any(char.islower() for char in ipa) else ""


@RULES.on(
    "[<",
    r"(?i)\[(?:(short|long) )?(?:pause|break|silence)(?:[ :=]{1,2}(\d[\w. ]{0,16}))?\](?!\()"
    r"|<#()([\d.]{1,8})#>",
)
def _pause(scanner: Scanner, match: Match) -> None:
    strength = {"short": "weak", "long": "x-strong"}.get((match[1] or "").lower(), "")
    scanner.exclude(match)
    add_break(scanner, match, match[2] or match[4] or "", strength)


@RULES.on(
    "<",
    rf"(?i)<(?P<name>spell|say-as|sub|phoneme){_ATTRIBUTES}>\s{{0,40}}(?P<content>[^<>]{{1,400}}?)\s{{0,40}}"
    r"</(?:spell|say-as|sub|phoneme) ?>",
)
def _reading(scanner: Scanner, match: Match) -> bool:
    """A tag that says how to read its words. One that cannot be obeyed leaves them to be read as usual."""
    name, attributes = match["name"].lower(), _attributes(match)
    content = visible(html.unescape(match["content"]))
    style = "characters" if name == "spell" else _STYLES.get(attributes.get("interpret-as", "").lower())
    takes_ipa = attributes.get("alphabet", "ipa").lower() == "ipa"
    if not content or scanner.layout.in_code:
        return False
    if name == "sub" and attributes.get("alias"):
        scanner.put(attributes["alias"][:400], match, "content")
    elif name == "phoneme" and takes_ipa and (ipa := clean_ipa(attributes.get("ph", "")[:400])):
        scanner.mark(SAID, Mark(ipa, "ipa", content), match, "content")
    elif style:
        scanner.mark(SAID, Mark(content, style, attributes.get("format", "")), match, "content")
    else:
        return False
    scanner.exclude(match, but="content")
    return True


@RULES.on("<", r"<sup>([-\d]{1,4})</sup>")
def _raised(scanner: Scanner, match: Match) -> None:
    scanner.exclude(match, but=1)
    if not follows_prose(scanner):
        scanner.put(f"^{match[1]}", match, 1)


RULES.drop("<", r"<(?=https?://|mailto:|[\w.+-]{1,64}@\w)")
RULES.drop(">", r"(?<=<(?:https?://|[\w.:+-]{1,40}@)[^\s<>]{1,80})>")


@RULES.on("<", rf"<(?P<closes>/)?(?P<name>[A-Za-z][\w:.-]{{0,39}}+){_ATTRIBUTES}(?P<empty>/)?>")
def _tag(scanner: Scanner, match: Match) -> bool:
    name, attributes = match["name"].lower(), _attributes(match)
    if "=" not in match["attributes"] and not _FLAGS.issuperset(match["attributes"].split()):
        return False  # `<your name>`, or `a<b and c>d`
    block, closing = hidden.block_of(name, attributes), rf"</{re.escape(name)} ?>"
    opens = not (match["closes"] or match["empty"] or name in _EMPTY)
    if opens and (block or not is_stage_direction(name, or_mood=True)):
        is_type = match["name"][0].isupper() and scanner.layout.line[-1:].isalnum()  # `List<String>`
        is_known = name in _HTML or name in _CONTROLS or bool(attributes)
        is_named = (is_type and not block and name not in _HTML) or is_opening_mentioned(
            scanner, match, block, f"<{re.escape(name)}[ >]", closing, is_unknown=not is_known
        )
    elif scanner.layout.fenced:
        is_named = not match["closes"]
    else:
        expected = bool(match["closes"] and (block or name == scanner.layout.mentioned))
        is_named = is_lone_tag_mentioned(scanner, match, expected=expected)
    if is_named:
        hidden.say_name(scanner, match, match["name"])
    elif opens and block:
        scanner.hide(block, closing, match)
    elif name in ("break", "pause") and not match["closes"]:
        scanner.exclude(match)
        time = attributes.get("time") or attributes.get("duration", "")
        add_break(scanner, match, time, attributes.get("strength", ""))
    else:
        scanner.exclude(match)
        _lay_out(scanner, match, name)
    return True


def _lay_out(scanner: Scanner, match: Match, name: str) -> None:
    if name == "br":
        new_line(scanner)
        scanner.end_block()
    elif name in _PARAGRAPHS:
        scanner.end_block(PARAGRAPH)
    elif name in _LINES:
        scanner.end_block()
    elif name in _CELLS:
        scanner.put(CELL, match)
    elif name == "s" and (scanner.layout.block == "sentence" or scanner.layout.line.rstrip()[-1:] in ".!?"):
        scanner.end_block()  # SSML's sentence. Within one, it is HTML's stroke
        scanner.layout.block = "" if match["closes"] else "sentence"
    elif name not in _WITHIN_WORDS:
        scanner.space()
