"""Tags: blocks that are never spoken, SSML and its kin, HTML, and inline IPA."""

import html
import re

import regex

from legato.text.lookahead import Match, Pattern, Undecided
from legato.text.markup.characters import visible
from legato.text.markup.lines import new_line
from legato.text.markup.markdown import follows_prose
from legato.text.markup.scanner import Rules, Scanner
from legato.text.plain import BREAK, CELL, PARAGRAPH, SAID, Mark
from legato.text.vocabulary import any_of, word_set

OPENAI_CITATIONS, RULES = Rules(), Rules()

_HIDDEN = word_set(
    "think thinking thought thoughts reasoning reflection scratchpad inner_monologue tool tools tool_call "
    "tool_calls toolcall tool_use tool_code tool_result tool_results tool_response tool_output function "
    "function_call function_calls functioncall function_results invoke script style head svg"
)
_CONTROLS = word_set("break spell say-as sub phoneme prosody speak emotion speed volume details")
_WITHIN_WORDS = word_set("a b i u s em strong span code kbd mark small big sub sup abbr del ins font tt var")
_PARAGRAPHS = word_set("p h1 h2 h3 h4 h5 h6 blockquote section article table ul ol dl pre hr paragraph")
_LINES = word_set("li tr div dt dd summary details caption figcaption title header footer option sentence")
_CELLS = word_set("td th")
_HTML = _WITHIN_WORDS | _PARAGRAPHS | _LINES | _CELLS | word_set("input button img video audio iframe select")
_FLAGS = word_set("open checked disabled hidden selected required controls reversed async defer markdown")
_STRENGTHS_S = {"none": 0.0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2}
_STYLES = {
    **dict.fromkeys(("characters", "character", "spell-out", "letters", "verbatim"), "characters"),
    **dict.fromkeys(("digits", "telephone", "number_digit", "vxml:digits"), "digits"),
    **dict.fromkeys(("cardinal", "number"), "cardinal"),
    **{"ordinal": "ordinal", "date": "date", "expletive": "bleep", "bleep": "bleep"},
}
# Special tokens of chat templates, each with what ends the block that it opens.
_TEMPLATE_BLOCKS = {
    "<|channel|>analysis": r"<\|(?:end|call)\|>",
    "<|channel|>commentary to=": r"<\|(?:end|call)\|>",
    "<|channel>thought": r"<channel\|>",
    "<|begin_of_thought|>": r"<\|end_of_thought\|>",
    "<|START_THINKING|>": r"<\|END_THINKING\|>",
    "<|START_ACTION|>": r"<\|END_ACTION\|>",
    "<|python_tag|>": r"<\|eo[mt]_id\|>",
    "<|tool_call>": r"<tool_call\|>",
    "<|tool_call_start|>": r"<\|tool_call_end\|>",
    "<|tool_calls_section_begin|>": r"<\|tool_calls_section_end\|>",
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
    "◁think▷": "◁/think▷",
    "[THINK]": r"\[/THINK\]",
    "[TOOL_REQUEST]": r"\[END_TOOL_REQUEST\]",
}

_VALUE = r"""(?:"[^"]{0,4000}"|'[^']{0,4000}'|\\"[^"]{0,400}"|“[^”]{0,400}”|[^\s<>"']{1,400}?(?=\s|/?>))"""
_ATTRIBUTES = (
    rf"(?P<attributes>(?:={_VALUE})?(?:\s{{1,40}}[\w:.-]{{1,40}}(?: ?= ?{_VALUE})?){{0,24}}+)\s{{0,40}}"
)
_ATTRIBUTE = re.compile(r"""([\w:.-]+) ?= ?(?:\\?["“]([^"”]*?)\\?["”]|'([^']*)'|([^\s"']+))""")
_DURATION = re.compile(r"(\d*\.?\d+) ?(ms|milli)?", re.IGNORECASE)
_IPA_LETTER = regex.compile(r"[\u0250-\u02ffæðøθŋβχᵻ|]")
_NOT_IPA = regex.compile(r"[^\p{L}\p{M}\u02b0-\u02ff ‿]")
_UNFINISHED = Pattern(
    rf"(?i:</?(?:{any_of(_HIDDEN | _CONTROLS)})(?:[ =][^<>]{{0,200}})?/?>)|{any_of(_TEMPLATE_BLOCKS)}"
)

OPENAI_CITATIONS.drop("\ue200", "\ue200[^\ue200\ue201]{0,400}\ue201")


def _attributes(match: Match) -> dict[str, str]:
    found = _ATTRIBUTE.findall(match["attributes"])
    return {name.lower(): visible(html.unescape("".join(values))) for name, *values in found}


@RULES.on("<", "", when=lambda scanner: scanner.final)
def _cut_by_a_flush(scanner: Scanner, match: Match) -> bool:
    """Clients that flush each piece may cut a tag in two. It waits for its other half."""
    if _UNFINISHED.needs_more(match.string, match.start()):
        raise Undecided
    return False


@RULES.on("<◁[", any_of(_TEMPLATE_BLOCKS))
def _template_block(scanner: Scanner, match: Match) -> None:
    scanner.hide(_TEMPLATE_BLOCKS[match[0]])


@RULES.on("[", r"\[TOOL_CALLS\]")
def _calls_to_the_end(scanner: Scanner, match: Match) -> None:
    scanner.hide("</s>", ends_at_flush=True)


@RULES.on("<", "<!--")
def _comment(scanner: Scanner, match: Match) -> None:
    scanner.hide("-->")


@RULES.on(
    "<",
    r"<\|(?:start|im_start)\|>assistant|<\|channel\|>(?:final|commentary)|<[|｜][\w▁]{1,40}[|｜]>"
    r"|<[?!](?i:xml|doctype)[^<>]{0,200}>",
)
def _special_token(scanner: Scanner, match: Match) -> None:
    scanner.space()


@RULES.on("[<", r"\[\[ ?(?P<ipa>[^\[\]\n]{1,300}?) ?\]\]|<< ?(?P<ipa>[^<>\n]{1,300}?) ?>>")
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
    _break(scanner, match, match[2] or match[4] or "", strength)


def _break(scanner: Scanner, match: Match, time: str, strength: str) -> None:
    if duration := _DURATION.match(time[:24]):
        seconds = float(duration[1]) / (1000 if duration[2] else 1)
    else:
        seconds = _STRENGTHS_S.get(strength, _STRENGTHS_S["medium"])
    line = scanner.layout.line
    scanner.mark(BREAK, Mark("", seconds=seconds), match)
    scanner.layout.line = line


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
    ipa = (
        clean_ipa(attributes.get("ph", "")[:400])
        if attributes.get("alphabet", "ipa").lower() == "ipa"
        else ""
    )
    if not content:
        return False
    if name == "sub" and attributes.get("alias"):
        scanner.put(attributes["alias"][:400], match, "content")
    elif name == "phoneme" and ipa:
        scanner.mark(SAID, Mark(ipa, "ipa", content), match, "content")
    elif style:
        scanner.mark(SAID, Mark(content, style, attributes.get("format", "")), match, "content")
    else:
        return False
    return True


@RULES.on("<", r"<sup>([-\d]{1,4})</sup>")
def _raised(scanner: Scanner, match: Match) -> None:
    if not follows_prose(scanner):
        scanner.put(f"^{match[1]}", match, 1)


RULES.drop("<", r"<(?=https?://|mailto:|[\w.+-]{1,64}@\w)")
RULES.drop(">", r"(?<=<(?:https?://|[\w.:+-]{1,40}@)[^\s<>]{1,80})>")


@RULES.on("<", rf"<(?P<closes>/)?(?P<name>[A-Za-z][\w:.-]{{0,39}}+){_ATTRIBUTES}(?P<empty>/)?>")
def _tag(scanner: Scanner, match: Match) -> bool:
    name, attributes, layout = match["name"].lower(), _attributes(match), scanner.layout
    opens = not (match["closes"] or match["empty"])
    if "=" not in match["attributes"] and not _FLAGS.issuperset(match["attributes"].split()):
        return False  # `<your name>`, or `a<b and c>d`
    is_quoted = layout.in_code and match.string[match.start() - 1 : match.start()] == "`"
    is_type = (
        opens and match["name"][0].isupper() and layout.line[-1:].isalnum() and name not in _HTML | _HIDDEN
    )
    if is_quoted or (is_type and name != "br"):  # `List<String>`
        scanner.space()
        scanner.copy(match, "name")
    elif opens and _hides(name, attributes):
        scanner.hide(rf"</{regex.escape(name)} ?>")
    elif name in ("break", "pause") and not match["closes"]:
        _break(
            scanner,
            match,
            attributes.get("time") or attributes.get("duration", ""),
            attributes.get("strength", ""),
        )
    else:
        _lay_out(scanner, match, name)
    return True


def _hides(name: str, attributes: dict[str, str]) -> bool:
    if name == "details":
        return attributes.get("type") in ("reasoning", "tool_calls", "code_interpreter")
    return name.rpartition(":")[2].replace("-", "_") in _HIDDEN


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
