"""Symbols, and the emoji that stand for words."""

import re
import unicodedata

from legato.text.common import answers, unspoken
from legato.text.english.context import is_arithmetic
from legato.text.english.dates import CALENDAR_WORDS
from legato.text.english.money import SIGNS
from legato.text.english.numerals import cardinal
from legato.text.plain import HEART, NO_STAR, SIGNALS, STAR, THOUSANDS, VULGAR
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_set, word_table

CLASSES = Classes()

_OPERATORS = word_table("""
    +=plus, ×=times, ⋅=times, ÷=divided by, ∕=over, −=minus, ±=plus or minus, +/-=plus or minus, ≈=about
    ==equals, ===equals, ≠=is not, !==is not, <==at most, ≤=at most, >==at least, ≥=at least
    ≡=is equivalent to, √=the square root of, ∛=the cube root of, ∑=the sum of, ∏=the product of
    ∫=the integral of, ∂=partial, ∇=del, ∈=in, ∉=not in, ⊂=is a subset of, ∪=union, ∩=intersection, ∠=angle
    ∝=is proportional to, ∴=therefore, ⟹=so
""")
_WORDS = word_table("""
    &=and, &&=and, @=at, *=star, %=percent, °=degrees, ©=copyright, §=section, ∞=infinity, ¶=paragraph
    №=number, →=to, ->=to, -->=to, =>=to
""")
_ALTERNATIVES = word_set("he/she his/her him/her yes/no true/false")
_SIGNAL_NAMES = ("green", "yellow", "orange", "red", "warning")
_AMOUNT = rf"[{SIGNS}]?(?:\.?\d|[{VULGAR}])"
_NUMBERS = (Kind.NUMBER, Kind.YEAR, Kind.MEASURE, Kind.MONEY)


@CLASSES.on("#Nn", r"(?:#|[Nn]o\. ?|N[°º]\.? ?)(?=\d)|(?<!\w)#(?=(?:[A-Z]{1,2}|[A-Z]{1,4}-)\d{3})")
def _number_sign(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, "" if stretch.word_before(match).lower() == "number" else "number")


@CLASSES.on("#")
def _hash(stretch: Stretch, match: re.Match[str]) -> Token:
    if stretch.word_before(match) in ("C", "F", "G", "D", "A") and stretch.before(match)[-1] != " ":
        return Token(Kind.WORD, "sharp")
    if stretch.after(match)[:1].isalpha():
        return Token(Kind.WORD, "hash" if stretch.before(match)[-1:].isalnum() else "hashtag")
    return Token(
        Kind.WORD, "number" if stretch.word_before(match).lower() in ("order", "account", "phone") else "hash"
    )


@CLASSES.on("x×", r"(?<=[\d\"'])[x×](?![A-Za-z])|(?<= )[x×](?= ?\d)")
def _by_or_times(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if stretch.last_kind() not in _NUMBERS:
        return None
    after = stretch.after(match)
    if re.match(r" ?\d", after):
        is_size = (
            not is_arithmetic(stretch, match.start())
            if match[0] == "x"
            else re.match(r" ?[\d.]+ ?(?:px|pixels|[cm]?m|ft|in)\b", after)
        )
        return Token(Kind.OPERATOR, "by" if is_size else "times")
    is_variable = match[0] == "x" and (is_arithmetic(stretch, match.start()) or re.match(r" ?[-+−²³]", after))
    return Token(Kind.WORD, "x") if is_variable else Token(Kind.OPERATOR, "times")


@CLASSES.on("".join(re.escape(symbol[0]) for symbol in _OPERATORS | _WORDS), any_of(_OPERATORS | _WORDS))
def _symbol(stretch: Stretch, match: re.Match[str]) -> Token:
    if match[0] in _WORDS:
        return Token(Kind.WORD, _WORDS[match[0]])
    if match[0] == "−" and stretch.before(match)[-1:].isalnum() and not is_arithmetic(stretch, match.start()):
        return Token(Kind.DASH, "-")
    if match[0] in ("≈", "<=", "≤", ">=", "≥"):
        return _relation(stretch, _OPERATORS[match[0]])
    if match[0] in ("∫", "∑", "∏") and "→" in stretch.after(match)[:16]:
        return Token(Kind.OPERATOR, _OPERATORS[match[0]].replace(" of", " from"))
    return Token(Kind.OPERATOR, _OPERATORS[match[0]])


@CLASSES.on("-", r"(?<![^\s(])(--?)([A-Za-z]+)(?!\w)")
def _flag(stretch: Stretch, match: re.Match[str]) -> Token | None:
    """A command's option. Outside code, one dash before a longer word is more likely an aside or a bullet."""
    name, in_code = match[2], stretch.plain.starts[match.start()] in stretch.plain.marks
    if len(name) == 1 and not in_code and is_arithmetic(stretch, match.start()):
        return Token(Kind.OPERATOR, "minus", end=match.end(1))
    is_letters = len(name) < 3 or not re.search("(?i)[aeiouy]", name)
    if match[1] == "--":
        return Token(Kind.WORD, f"dash dash {name}")
    if not (in_code or (is_letters and name != "I" and stretch.last_kind() is Kind.WORD)):
        return None
    if name.upper() == "A" and stretch.needs.ipa:
        return Token(Kind.WORD, "dash [[ˈeɪ]]")  # rules of spelling would take it for the article
    return Token(Kind.WORD, f"dash {'.'.join(name.upper()) if is_letters else name}")


@CLASSES.on("-–—", r"[-–—]+")
def _dash(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.DASH, match[0])


@CLASSES.on("~", rf"~(?= ?{_AMOUNT})")
def _about(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(
        Kind.WORD, "to" if stretch.last_kind() in _NUMBERS and stretch.before(match)[-1] != " " else "about"
    )


@CLASSES.on("<>", rf"[<>](?= ?{_AMOUNT})|(?<=\w )[<>](?= [\w−-])|(?<=\b\w)[<>](?=\w\b)")
def _comparison(stretch: Stretch, match: re.Match[str]) -> Token:
    if match[0] == ">" and len(stretch.word_before(match)) > 2 and stretch.word_after(match).istitle():
        return Token(Kind.PAUSE, "")  # Settings > Privacy
    return _relation(stretch, "less than" if match[0] == "<" else "greater than")


def _relation(stretch: Stretch, words: str) -> Token:
    """`x < 5` is a sentence, and `orders < $5` is not."""
    last = stretch.tokens[-1] if stretch.tokens else None
    has_subject = last and (last.kind in _NUMBERS or (last.kind is Kind.WORD and len(last.words) == 1))
    return Token(Kind.OPERATOR, f"is {words}" if has_subject else words)


@CLASSES.on("/", "/+")
def _slash(stretch: Stretch, match: re.Match[str]) -> Token:
    before, after = stretch.word_before(match), stretch.word_after(match)
    is_between_numbers = stretch.last_kind() in (Kind.NUMBER, Kind.YEAR) and re.match(
        r" ?\(?\d", stretch.after(match)
    )
    is_years = stretch.last_kind() is Kind.YEAR and re.match(r" ?20\d\d\b", stretch.after(match))
    if (is_between_numbers and stretch.before(match)[-1] == " " and not is_years) or (
        is_arithmetic(stretch, match.start()) and len(before) < 3
    ):
        return Token(Kind.OPERATOR, "divided by")
    if stretch.last_kind() in (Kind.WEEKDAY, Kind.DATE) and after.title() in CALENDAR_WORDS:
        return Token(Kind.PAUSE, "")
    if (before, after) == ("and", "or") or (before.isupper() and after.isupper()):
        return Token(Kind.SPACE, "")
    return Token(Kind.WORD, "or" if f"{before}/{after}".lower() in _ALTERNATIVES else "slash")


@CLASSES.on("·", r"(?<=[\d)])·(?=[\d(])|(?<=\d )·(?= \d+ ?=)")
def _times(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.OPERATOR, "times")


@CLASSES.on("(", r"(?<=[a-z])\((e?s)\)")
def _optional_plural(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.PUNCTUATION, match[1])


@CLASSES.on("!", r"(?<=[\dn])!(?= ?[=×/∕])")
def _factorial(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.OPERATOR, "factorial")


@CLASSES.on(STAR, f"({STAR}(?: ?{STAR})*)(½)?(?: ?{NO_STAR})*")
def _stars(stretch: Stretch, match: re.Match[str]) -> Token | None:
    count, named = match[1].count(STAR), stretch.word_after(match) in ("star", "stars")
    if count == 1 and stretch.last_kind() is Kind.NUMBER:
        return Token(Kind.WORD, "" if named else "star" if stretch.tokens[-1].value == 1 else "stars")
    is_value = re.search(r"(?:[:\t]|\brat(?:ed|e it|ing)) ?\Z", stretch.before(match))
    if count > 10 or (count == 1 and NO_STAR not in match[0] and not is_value):
        return None
    words = cardinal(count) + " and a half" * bool(match[2])
    return Token(Kind.MEASURE, words if named else f"{words} star{'s' * (words != 'one')}")


@CLASSES.on(SIGNALS)
def _signal(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_spoken = answers(stretch, match) and not stretch.word_after(match)
    return Token(Kind.WORD, _SIGNAL_NAMES[SIGNALS.index(match[0])]) if is_spoken else None


@CLASSES.on(HEART, rf"{HEART}(?= ?\w)")
def _heart(stretch: Stretch, match: re.Match[str]) -> Token | None:
    word = stretch.word_before(match).lower()
    return Token(Kind.WORD, "love") if word in ("i", "we", "they", "with") else None


@CLASSES.on("Α-ω", r"[Α-ΡΣ-Ωα-ω](?![Ͱ-Ͽ])")
def _greek_letter(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, unicodedata.name(match[0]).split()[-1].lower().replace("lamda", "lambda"))


CLASSES.on(f"<>~^←↑↓↔†‡{THOUSANDS}")(unspoken)
