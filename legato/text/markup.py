"""Removes what is only for the eye, in any language: markdown, HTML, emoji, brackets and dashes.

A markdown parser would need the whole document. Each rule here needs one mark alone, so that emphasis or a
link may open in one segment and close in the next.
"""

import html
import re
import unicodedata

from legato.text.length import CJK
from legato.text.rules import Rules

_EMOJI = "\u2300-\u23ff\u2500-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\U000e0020-\U000e007f™®"
_HTML_TAGS = "a|b|i|u|s|p|em|strong|code|pre|span|div|ul|ol|li|h[1-6]|sub|sup|img|hr|table|t[rdh]|speak|break"
_LINE_MARK = r"(?:[-*+•◦▪‣]|\#{1,6}|\d{1,3}[.)])[ \t]"


def _table_row(row: re.Match[str]) -> str:
    return ", ".join(cell.strip() for cell in row[1].split("|") if cell.strip()) + "\n\n"


_MARKUP = Rules(
    (r"\r\n?|[\x0b\x0c\x85\u2028\u2029]|<br ?/?>", "\n"),
    (r"[^\S\n]+", " "),
    (r"&(?:[a-z]{2,8}|#\d{2,4});", lambda entity: html.unescape(entity[0])),
    # Ligatures, full-width letters and digits, and the "bold" and "italic" mathematical alphabets.
    (
        "[\ufb00-\ufb06０-９Ａ-Ｚａ-ｚ＄％℃℉\U0001d400-\U0001d7ff]+",
        lambda styled: unicodedata.normalize("NFKC", styled[0]),
    ),
    (r"(?<=\w)’(?=\w)", "'"),
    ("[\ufe0e\ufe0f\u20e3]", ""),
    (f"[{_EMOJI}][{_EMOJI}\u200d]*|(?<!\\S)[:;]-?[()DP](?!\\S)", " "),
    (r"(?m)^ ?(?:```|~~~)[\w+#-]* ?$|^[-=*_|: ]{3,}$", ""),
    (r"\]\((?:[^()\s]|\([^()\s]*\))*(?: \"[^\"]*\")?\)", "\0"),
    (r"!?\[([^\[\]\0]*)\0|\0", lambda link: link[1] or ""),
    (r"\[\^\w+\]|\[(?![^\]]*\])", ""),
    (r"<(https?://[^\s>]+|[^\s@<>]+@[^\s>]+)>", r"\1"),
    (rf"</?(?:{_HTML_TAGS})(?: [a-z-]+=[^<>]*)? ?/?>|<\||\|>", " "),
    (r"(?m)^ ?\|(.*)$\n?", _table_row),
    (r"(?m)^(?: ?>)+(?= |$)", ""),
    (r"\\(?=[^\w\s])", ""),
    (r"(?<=\d) ?\* ?(?=\d)", " × "),
    (r"(?m)^ ?\* ", "- "),
    (r"[*`]+|~~|(?<![^\W_])_+|_+(?![^\W_])", ""),
    # A heading, an item or a paragraph ends like a sentence, with or without a full stop.
    (rf"(?m)^( ?{_LINE_MARK}.*)\n(?! ?[a-z])", "\\1\n\n"),
    (rf"(?<=[{CJK}])(?<![가-힣]) *\n(?= ?(?:\n|\Z|{_LINE_MARK}))", "。\n"),
    (rf"(?<=[^\W_]|[%)]) *\n(?= ?(?:\n|\Z|{_LINE_MARK}))", ".\n"),
    (r"(?m)^ ?(?:\#{1,6} |[-+•◦▪‣] (?:\[[ xX]\] )?)", ""),
    (r"(?m)^ ?(\d{1,3})[.)] (?=\S)", r"\1: "),
    (r"\s+", " "),
)

_PUNCTUATION = Rules(
    (r"(?<=\w)\((e?s)\)", r"\1"),
    (r"[()\[\]{}|•·]|—+|(?<!\d)–|–(?!\d)|(?<!\S)-+(?!\S)|--+", ", "),
    (r"[（）【】]", "，"),
    (r"[_\\^]|#(?!\d)", " "),
    (r"\s+(?=[,.;:!?](?!\w))", ""),
    (r"(?<=[,.;:!?…，。；：！？])[,，]+", ""),
    (r"[,，]+(?=[.;:!?。；：！？](?!\w))", ""),
    (r"^(?:[\s,，;:]|\.(?!\d))+", ""),
    (r"([!?])[!?]+", r"\1"),
    (r"\.{4,}", "..."),
)


def strip_markup(text: str) -> str:
    return _MARKUP.apply(text)


def plain_punctuation(text: str) -> str:
    """Brackets and dashes become the pauses that a reader makes for them."""
    return _PUNCTUATION.apply(text)
