"""The client's words without their markup, as subtitles show them.

The server's reader knows markup better, but `legato say` also runs where only the SDK is installed.
"""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from legato import Word

# What the groups of these patterns match is markup.
_MARKUP = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^ {0,8}((?:```|~~~).*|[-=*_|:+ ]{3,}$|\[[^\[\]\n]{1,60}\]: .*)",
        r"^ {0,16}((?:(?:#{1,6}|[-*+•]|\[[ xX]\]) +|> ?(?![\d=]))+)",
        r"(?:^|(?<=[^\w\]]))(\[\[?\d{1,3}\]?\]\(\S{1,2048}\))",
        r"(!?\[)[^\[\]\n]{0,300}(\]\((?:[^()\s]|\([^()\s]*\))*+(?: \"[^\"\n]*\")?\))",
        r"(?<=[\w.,;!?\"”)\]`*]{2})(\[[1-9][\d, –-]{0,20}\])",
        r"(\[\^\w{1,30}\]:?|【[^【】\n]{0,40}†[^【】\n]{0,120}】)",
        r"(?<![A-Za-z\d*\\])(\*{2,3})(?=[^\s*])(?s:.){1,500}?(?<=[^\s*])(\*{2,3})",
        r"(?<![A-Za-z\d*\\])(\*)(?=[^\s*]).{1,500}?(?<=[^\s*])(\*)(?![*A-Za-z\d])",
        r"(?<![\w\\])(_{1,3})(?=[^\s_]).{1,500}?(?<=[^\s_])(_{1,3})(?!\w)",
        r"(`+|~~)|(\\)[*_#$\[\]().!+-]|(<)(?:https?://|mailto:)[^\s<>]{1,2048}(>)",
        r"(\x1b\[[0-9;]{0,32}[mK]|\ue200[^\ue200\ue201]{0,400}\ue201|[\x00-\x08\x0e-\x1f\x7f-\x9f\ufeff])",
    )
]
_TABLE_ROW = re.compile(r"^ {0,8}\|.*", re.MULTILINE)
_INLINE_TAGS = re.compile(
    r"(?:</?(?:a|b|i|u|s|em|strong|span|code|font|sub|sup|spell|say-as|phoneme)(?:\s[^<>]*)?>)*",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{2,31};")
_CLOSING_MARK = re.compile(r"[.,;:!?…)\]”。，！？]")
_DIRECTION = re.compile(r"[*_\[(]{1,2}[A-Za-z]")
_REMOVED = "\0"


def plain_words(words: Iterable[Word], text: str) -> Iterator[Word]:
    """`text` is all that was spoken. A word that touches the one before it begins where that one ends."""
    plain = list(_TABLE_ROW.sub(lambda row: row[0].replace("|", " "), text))
    for pattern in _MARKUP:
        for match in pattern.finditer(text):
            for start, end in map(match.span, range(1, pattern.groups + 1)):
                plain[start:end] = _REMOVED * (end - start)
    last_end, reached, spaced, is_direction = 0, 0, False, False
    for word in words:
        shown = "".join(plain[word.text_start : word.text_end]).replace(_REMOVED, "")
        shown = " ".join(_ENTITY.sub(lambda entity: html.unescape(entity[0]), shown).split())
        gap, reached = "".join(plain[reached : word.text_start]).replace(_REMOVED, ""), word.text_end
        spaced |= not (_INLINE_TAGS.fullmatch(gap) or (gap.endswith(">") and _CLOSING_MARK.match(shown)))
        # A stage direction, such as `*sighs deeply*`, is not heard.
        is_direction = word.start_s == word.end_s and (is_direction or bool(_DIRECTION.match(word.text)))
        if shown and not (is_direction and any(map(str.isalpha, shown))):
            yield replace(word, text=shown, text_start=word.text_start if spaced else last_end)
            last_end, spaced = word.text_end, False
