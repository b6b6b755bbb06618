"""The kinds of token that every language has: what markup left behind, plain words, and punctuation."""

import re
import unicodedata

import regex
from anyascii import anyascii

from legato.text.length import CJK, UNSPACED
from legato.text.plain import (
    BREAK,
    CELL,
    FACTOR,
    HEART,
    LINE,
    NO,
    NO_STAR,
    PARAGRAPH,
    SAID,
    SIGNALS,
    SPAN_END,
    SPEAKER,
    STAR,
    TAG,
    THOUSANDS,
    YES,
)
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_table

MARKS, WORDS, PUNCTUATION, FOREIGN = Classes(), Classes(), Classes(), Classes()

_WORD = regex.compile(rf"(?:[^\W_{UNSPACED}]|'(?=\p{{L}}))+|.")
_LETTERS = regex.compile(rf"(?:[^\W\d_{UNSPACED}]|'(?=\p{{L}}))+|.")
_YES_AND_NO = word_table(
    "en=yes no, de=ja nein, es=sí no, fr=oui non, it=sì no, pt=sim não, nl=ja nee, pl=tak nie, ru=да нет, "
    "zh=是 否, ja=はい いいえ, ko=예 아니요"
)
_NEGATIVE = re.compile(
    r"(?i) ?(?:no\b|not\b|don|never|avoid|error|fail|wrong|incorrect|bad|invalid|un|sorry|cancel)"
)


@MARKS.on(TAG + SPAN_END + SPEAKER)
def _tag(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.SPEAKER if match[0] == SPEAKER else Kind.TAG, stretch.plain.mark_at(match.start()).text)


@MARKS.on(LINE + PARAGRAPH + BREAK + FACTOR)
def unspoken(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.SPACE, "")


@MARKS.on(SAID, f"{SAID}('s\\b)?")
def _said(stretch: Stretch, match: re.Match[str]) -> Token:
    mark, possessive = stretch.plain.mark_at(match.start()), match[1] or ""
    if mark.style == "own":
        return Token(Kind.GIVEN, mark.text + possessive)
    if mark.style == "ipa" and stretch.needs.ipa:
        return ipa_token(mark.text, bool(possessive))
    if mark.style == "ipa":
        return Token(Kind.WORD, (mark.detail or re.sub("[^A-Za-z ]", "", anyascii(mark.text))) + possessive)
    if mark.style in ("characters", "digits"):
        return Token(Kind.CODE, ", ".join(char.upper() for char in mark.text if char.isalnum()) + possessive)
    return Token(Kind.WORD, "" if mark.style == "bleep" else re.sub(r"[\[\]]", "", mark.text) + possessive)


def ipa_token(ipa: str, possessive: bool = False) -> Token:
    ending = ("ɪz" if ipa[-1] in "szʃʒ" else "s" if ipa[-1] in "ptkfθ" else "z") if possessive else ""
    return Token(Kind.GIVEN, f"[[{ipa}{ending}]]")


@WORDS.on(r"^\W_")
def _word(stretch: Stretch, match: re.Match[str]) -> Token:
    return word_token(stretch, match, _WORD)


def word_token(stretch: Stretch, match: re.Match[str], pattern: regex.Pattern[str] = _LETTERS) -> Token:
    """`re` takes no combining mark for part of a word, which `regex` does."""
    word = pattern.match(stretch.text, match.start())
    assert word is not None
    return Token(Kind.WORD, unicodedata.normalize("NFC", word[0]), end=word.end())


@PUNCTUATION.on(YES + NO, f"[{YES}{NO}]+")
def _yes_or_no(stretch: Stretch, match: re.Match[str]) -> Token:
    """A tick is spoken where it is an answer, and not where it adorns one."""
    before, after = stretch.before(match).rstrip(" "), stretch.after(match).lstrip(" ")
    line = re.split(f"[{LINE}{PARAGRAPH}]|[.!?] ", before + " ")[-1]
    is_answer = answers(stretch, match)
    if match[0][0] == NO:
        is_spoken = not _NEGATIVE.match(after) and (is_answer or not _NEGATIVE.match(line))
    else:
        is_spoken = is_answer or NO in before or NO in after
    words = _YES_AND_NO.get(stretch.language.code, "").split()
    if not (is_spoken and words):
        return Token(Kind.SPACE, "")
    word = words[match[0][0] == NO]
    return Token(Kind.WORD, f"{word}," if after[:1].isalnum() else word)


def answers(stretch: Stretch, match: re.Match[str]) -> bool:
    """The emoji is a table's cell, or the value after a name."""
    last, following = stretch.before(match).rstrip(" ")[-1:], stretch.after(match).lstrip(" ")[:1]
    return (last == CELL and not following.isalnum()) or last in tuple(":：=-–—→")


PUNCTUATION.on(STAR + NO_STAR + HEART + SIGNALS + r"_\\")(unspoken)


@PUNCTUATION.on(".…", r"\.{2,}[.…]*|…[.…]*|\.(?: \.){2,}")
def _ellipsis(stretch: Stretch, match: re.Match[str]) -> Token:
    if stretch.needs.keeps_punctuation and match[0] != "..":
        return Token(Kind.PUNCTUATION, match[0][:2] if match[0][0] == "…" else "...")
    return Token(Kind.PAUSE, "")


@PUNCTUATION.on("!?", "[!?]+")
def _exclamation(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.PUNCTUATION, match[0][:3] if stretch.needs.keeps_punctuation else max(match[0]))


@PUNCTUATION.on("·・", rf"(?<=[{CJK}]).(?=[{CJK}])|(?<=l)·(?=l)")
def _within_a_name(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.PUNCTUATION, match[0])


@PUNCTUATION.on(CELL + "•·⁃")
def _separator(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.PAUSE, "")


@PUNCTUATION.on(r"()\[\]{}（）【】")
def aside(stretch: Stretch, match: re.Match[str]) -> Token:
    """Brackets and dashes become the pauses that a reader makes for them."""
    return Token(Kind.PUNCTUATION, match[0]) if stretch.needs.keeps_punctuation else Token(Kind.PAUSE, "")


@FOREIGN.on("-–—", r"(?<=\w)[-–](?![-–])|(?<=\.)–(?=\w)|-(?=\w)|(?<=\d )[-–](?= \d)|([-–—]+)")
def _dash(stretch: Stretch, match: re.Match[str]) -> Token:
    return aside(stretch, match) if match[1] else Token(Kind.PUNCTUATION, match[0])


@FOREIGN.on("\u2160-\u217f")
def _roman_character(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.NUMBER, str(int(unicodedata.numeric(match[0]))))


@FOREIGN.on(STAR, f"({STAR}{{2,10}}|{STAR}(?={NO_STAR})){NO_STAR}*")
def _rating(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.NUMBER, f"{len(match[1])}/{max(5, len(match[0]))}")


@FOREIGN.on(THOUSANDS + "∕")
def _typeset(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.PUNCTUATION, "/" if match[0] == "∕" else "")
