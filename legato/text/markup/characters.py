"""Single characters: the invisible, the styled and the escaped, and emoji."""

import html.entities
import unicodedata

import regex

from legato.text.lookahead import Match
from legato.text.markup.lines import new_line
from legato.text.markup.scanner import Rules, Scanner
from legato.text.plain import CELL, HEART, NO, NO_STAR, SIGNALS, STAR, YES
from legato.text.vocabulary import any_of

INVISIBLE, RUNS, RULES = Rules(), Rules(), Rules()

# Controls, soft hyphens, zero-width and direction marks, lone surrogates, private use, byte-order marks.
_INVISIBLE = (
    r"\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    r"\ud800-\uf8ff\ufeff\ufffc\ufffd\U000f0000-\U0010ffff"
)
_EMOJI = r"\p{Extended_Pictographic}\u2300-\u23ff\u2500-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
_EMOJI_PARTS = r"\ufe0e\ufe0f\u20e3\U000e0020-\U000e007f"
# Ligatures, full-width letters and digits, subscripts, circled numbers, and "bold" and "italic" alphabets.
_STYLED = r"\ufb00-\ufb06０-９Ａ-Ｚａ-ｚ＄％℃℉₀-₉①-⑳\u3380-\u33df\U0001d400-\U0001d7ff"
_MEANINGS = {
    **dict.fromkeys("✅✔✓☑🗸", YES),
    **dict.fromkeys("❌✗✘❎☒🚫⛔", NO),
    **dict.fromkeys("⭐★🌟", STAR),
    **dict.fromkeys("❤♥", HEART),
    **dict.fromkeys("➡➔➜⟶⇒", "→"),
    **dict.fromkeys("‐‑‒", "-"),
    **{signal: signal for signal in SIGNALS},
    **{"☆": NO_STAR, "➕": "+", "➖": "−", "✖": "×", "➗": "÷", "©": "©", "‼": "!", "⁉": "?", "⁄": "/"},
    **{"®": "", "™": "", "℠": "", "\u03bc": "\u03bc", "\xb5": "\u03bc", "\u2126": "\u03a9"},
}
_UNSEEN = regex.compile(f"[{_INVISIBLE}{_EMOJI_PARTS}]")
_PICTURE = regex.compile(f"[{_EMOJI}]")
_ENDINGS = any_of("s t d m ll re ve")

INVISIBLE.drop("\x1b", r"\x1b\[[0-9;]{0,32}[mK]")
INVISIBLE.drop(_INVISIBLE)
# Many rules begin with these, and would each look at every one of a long run, which says nothing.
RUNS.drop(r"<\[(\\$", r"(.)\1{3,55}(?=\1{4})")


def visible(text: str) -> str:
    """For text that a rule takes whole, so that no other rule sees its characters."""
    return " ".join(_UNSEEN.sub("", text).split())


def _put_characters(scanner: Scanner, text: str, match: Match) -> None:
    for char in _UNSEEN.sub("", text):
        if char in _MEANINGS:
            scanner.put(_MEANINGS[char], match)
        elif char.isspace() or _PICTURE.match(char):
            scanner.space()
        else:
            scanner.put("'" if char == "’" else char, match)


@RULES.on("\u20e3")
def _keycap(scanner: Scanner, match: Match) -> None:
    scanner.put("•", match)


RULES.drop(_EMOJI_PARTS)
RULES.drop("\u200d", r"(?<![\p{L}\p{Mc}\p{Mn}])\u200d|(?<=\ufe0f)\u200d")


def _awaits_an_answer(scanner: Scanner) -> bool:
    return scanner.layout.line.rstrip(" ").endswith((CELL, ":", "："))


@RULES.on("👍👎✖✕", when=_awaits_an_answer)
def _answer(scanner: Scanner, match: Match) -> None:
    scanner.put(YES if match[0] == "👍" else NO, match)


@RULES.on(_EMOJI + "".join(_MEANINGS))
def _symbol(scanner: Scanner, match: Match) -> None:
    _put_characters(scanner, match[0], match)


@RULES.on(":;<", r"(?<!\S)(?:[:;]-?[()DP]|(?<=[.!?] )<3|:[a-z][a-z_]{2,30}:)(?!\S)")
def _emoticon(scanner: Scanner, match: Match) -> None:
    scanner.space()


@RULES.on(_STYLED)
def _styled(scanner: Scanner, match: Match) -> None:
    scanner.put(unicodedata.normalize("NFKC", match[0]).replace("∕", "/"), match)


@RULES.on("’ʼ", r"(?<=\w).(?=\w)")
@RULES.on(
    "`´‘′‛＇",
    rf"(?i)(?<=\p{{L}}).(?={_ENDINGS}(?![\w`]))|(?<=(?<!\w)[odl]).(?=\p{{L}}{{2}})",
    lambda s: not s.layout.in_code,
)
def _apostrophe(scanner: Scanner, match: Match) -> None:
    scanner.put("'", match)


@RULES.on("&", r"&(?:amp;){0,3}(\w{2,31}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")
def _entity(scanner: Scanner, match: Match) -> bool:
    name = match[1]
    if name[0] != "#" and f"{name};" not in html.entities.html5:
        return False
    _put_characters(scanner, html.unescape(f"&{name};"), match)
    return True


@RULES.on("\\\\", r"\\u([0-9a-fA-F]{4})")
def _escaped_character(scanner: Scanner, match: Match) -> None:
    _put_characters(scanner, chr(int(match[1], 16)), match)


@RULES.on("\\\\", r"(?<!(?:(?<!\w)[A-Za-z]:|\\\\\w{2,20})(?:\\[\w.-]{1,20}){0,4})\\{1,2}(?:r\\{1,2})?([nrt])")
def _escaped_space(scanner: Scanner, match: Match) -> None:
    """The `\\n` of text that was encoded once too often, but not that of `C:\\new`."""
    if match[1] == "t":
        scanner.space()
    else:
        new_line(scanner)


@RULES.on("\\\\", r"\\([$#%&.!+-])|\\(?=[^\w\s\\])")
def _escaped_mark(scanner: Scanner, match: Match) -> None:
    if match[1]:
        scanner.copy(match, 1)
