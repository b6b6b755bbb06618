"""Numbers that stand alone: cardinals, ordinals, years, fractions, powers and Roman numerals."""

import re
import unicodedata

from legato.text.english import numerals
from legato.text.english.context import QUANTITY, counts_something, is_arithmetic, sentence_before
from legato.text.english.numerals import FRACTION, INTEGER, NUMBER, cardinal, digits, number, ordinal
from legato.text.plain import VULGAR
from legato.text.roman import roman_value
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_set, word_table

IDIOMS, FORMS, PLAIN = Classes(), Classes(), Classes()

_IDIOMS = {
    "24/7": "twenty-four seven",
    "24x7": "twenty-four seven",
    "24/7/365": "twenty-four seven, three sixty-five",
    **word_table("50/50=fifty-fifty, 9/11=nine eleven, 7-eleven=seven eleven, 401k=four oh one K"),
    **word_table("401(k)=four oh one K, 403(b)=four oh three B, 501(c)(3)=five oh one C three"),
}
_BEFORE_LABELS = word_set("seat apt apartment gate room unit flat row suite")
_SCALES = {"k": "thousand", "K": "thousand", "M": "million", "m": "million", "B": "billion", "bn": "billion"}
_BEFORE_YEARS = word_set(
    "in since of the by from until year before after around circa early late summer winter"
)
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ⁿ"

_NUMBERED = word_set(
    "act annex appendix article book bowl category century chapter class division episode factor figure gen "
    "generation grade group level mark part phase round scene schedule season section series stage step "
    "table tier title type unit vol volume war apollo vatican"
)
_RULERS = word_set(
    "Alexander Alfonso Benedict Carlos Catherine Charles Clement Constantine Edward Elizabeth Felipe "
    "Ferdinand Francis Frederick George Gregory Gustav Henry Innocent Ivan James John Leo Leopold Louis Mary "
    "Napoleon Nicholas Paul Peter Philip Pius Ramesses Ramses Richard Urban Victor Wilhelm William"
)
_AFTER_THE_NUMERAL_I = re.compile(
    r"[,.;:!?)]|\Z| ?[-–\n\f]| (?:and II|of|is|covers|diabetes|errors?|trials?|cancer)\b"
)


@IDIOMS.on(r"\d", rf"(?ai:{any_of(_IDIOMS)})(?![\w/])")
def _idiom(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, _IDIOMS[match[0].lower()])


@FORMS.on(rf"\d{VULGAR}", rf"(?<![\d/])({FRACTION})(?:(?i:st|nd|rd|th)s?\b)?(?!\.\d)")
def _fraction(stretch: Stretch, match: re.Match[str]) -> Token | None:
    parts = [int(part) for part in re.findall(r"\d+", match[1])]
    if len(parts) == 3 and parts[1] >= parts[2]:
        return None
    follows_an_article = stretch.word_before(match) in ("a", "A") and match[0] == match[1]
    if follows_an_article or re.match("-[a-z]{2}", stretch.after(match)):
        return Token(Kind.NUMBER, numerals.fraction_as_adjective(match[1]))
    return Token(Kind.NUMBER, numerals.fraction(match[1]))


@FORMS.on(r"\d", r"(?<![\w.,])([1-9]\d{0,2})(ers?|ish|fold|something)\b")
def _with_a_suffix(stretch: Stretch, match: re.Match[str]) -> Token:
    words = cardinal(int(match[1]))
    if match[2].startswith("er"):  # the 49ers
        return Token(Kind.WORD, re.sub("(?<!e)e$", "", words).replace("ten", "tenn") + match[2])
    return Token(Kind.WORD, f"{words}-{match[2]}")


@FORMS.on(r"\d", r"\d{1,9}(?:\.\d{1,9}){2,}(?!\d)")
def _version(stretch: Stretch, match: re.Match[str]) -> Token:
    if re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+", match[0]):
        return Token(Kind.NUMBER, number(match[0].replace(".", "")))
    return Token(Kind.WORD, " point ".join(map(number, match[0].split("."))))


@FORMS.on(r"\d", rf"({INTEGER})(?i:st|nd|rd|th)(s|'s)?\b")
def _ordinal(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if len(whole := re.sub(r"\D", "", match[1])) > 15:
        return None
    return Token(Kind.ORDINAL, ordinal(int(whole)) + (match[2] or ""), int(whole))


@FORMS.on(r"\d.", rf"({NUMBER})(k|K|M|m|B|bn)\b")
def _scaled(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_label = match[1].isdecimal() and stretch.word_before(match).lower() in _BEFORE_LABELS
    if (
        is_label
        or match[0] in ("2K", "4K", "5K", "8K", "3M")
        or (match[2] in "Bm" and not counts_something(stretch, match))
    ):
        return None
    return Token(Kind.MEASURE, f"{number(match[1])} {_SCALES[match[2]]}")


@FORMS.on(r"\d", r"(\d+(?:\.\d+)?)[eE]([-+−]?)(\d{1,3})\b")
def _scientific(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.NUMBER, f"{number(match[1])} times ten {_power(match[2].strip('+') + match[3])}")


@FORMS.on(r"\d", rf"{NUMBER}(?=[x×](?![A-Za-z])|[a-z] ?[-+−=^²³]|[²³])")
def _factor(stretch: Stretch, match: re.Match[str]) -> Token:
    """Not the start of a serial number."""
    return Token(Kind.NUMBER, number(match[0]), numerals.value_of(match[0]))


@FORMS.on(r"\d", r"(\d{1,4})['’]s\b")
def _possessive(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, _plain_number(stretch, match, match[1]).words + "'s")


@FORMS.on(
    _SUPERSCRIPTS + "^",
    rf"\^\(?([-−]?\d{{1,4}}(?:\.\d+)?)(?:(?<=\d)\))?|([{_SUPERSCRIPTS}]{{1,5}})|\^(?=[\w(−-])",
)
def _raised(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.OPERATOR, _power(unicodedata.normalize("NFKC", match[1] or match[2] or "")))


def _power(exponent: str) -> str:
    words = re.sub(r"\d+(?:\.\d+)?", lambda found: number(found[0]), re.sub("[-−]", "minus ", exponent))
    return {"2": "squared", "3": "cubed"}.get(exponent) or f"to the power of {words}"


@FORMS.on("\u2160-\u217f", "[\u2160-\u217f]{1,8}")
@FORMS.on("IVXLM", r"(?<![\w.'&/])[IVXLCDM]{1,9}(?![\w&]|'[^s]|-(?![IVX]+\b)\w|\.[A-Z])")
def _roman(stretch: Stretch, match: re.Match[str]) -> Token | None:
    numeral = unicodedata.normalize("NFKC", match[0]).upper()
    if not (value := roman_value(numeral)):
        return None
    before, after = stretch.word_before(match), stretch.after(match)
    if before in _RULERS and value < 40 and not re.match(r"\. [A-Z]", after):
        if (
            numeral != "I"
            or _AFTER_THE_NUMERAL_I.match(after)
            or re.search(r"(?:King|Queen|Pope|Tsar) \w+ \Z", stretch.before(match))
        ):
            return Token(Kind.WORD, f"the {ordinal(value)}")
        return None
    is_labelled = before.lower() in _NUMBERED or before.lower().removesuffix("s") in _NUMBERED
    last = next(
        (token for token in stretch.tokens[:-4:-1] if token.kind is Kind.ORDINAL and token.value is None),
        None,
    )
    if not match[0].isascii():
        is_numeral = True
    elif numeral == "I":
        is_numeral = is_labelled and (
            before == "War"
            or _AFTER_THE_NUMERAL_I.match(after) is not None
            or (before.istitle() and len(stretch.tokens) > 1)
        )
    elif len(numeral) == 1:
        is_numeral = numeral in "VX" and (
            last is not None
            or (is_labelled and before not in ("Gen", "Generation", "Series", "Type", "Factor"))
        )
    elif numeral == "IV":
        is_numeral = (
            is_labelled or last is not None or (before.istitle() and not stretch.word_after(match).islower())
        )
    else:
        is_numeral = (
            (is_labelled and value < 100)
            or (value < 30 and numeral not in ("XX", "XI", "VI"))
            or (before.istitle() and numeral in ("XI", "VI"))
            or len(numeral) > 4
        )
    return Token(Kind.ORDINAL, numerals.year(value)) if is_numeral else None


@FORMS.on("(", r"\((i{2,3}|iv|vi{1,3}|ix)\)")
def _roman_label(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, f"{cardinal(roman_value(match[1].upper()))},")


@FORMS.on("W", r"WW ?(II|I|1|2)\b")
def _world_war(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, f"World War {cardinal(roman_value(match[1]) or int(match[1]))}")


@PLAIN.on(r"\d.", NUMBER)
def _number(stretch: Stretch, match: re.Match[str]) -> Token:
    return _plain_number(stretch, match, match[0])


def _plain_number(stretch: Stretch, match: re.Match[str], text: str) -> Token:
    value = numerals.value_of(text)
    if len(text) > 3 and text.isdecimal():
        is_counted = counts_something(stretch, match) or is_arithmetic(stretch, match.start())
        is_dated = (stretch.word_before(match).lower() in _BEFORE_YEARS and value > 1800) or Kind.DATE in (
            stretch.last_kind(),
            stretch.last_kind(2),
        )
        if len(text) == 4 and 1100 <= value < 2100 and (is_dated or not is_counted):
            return Token(Kind.YEAR, numerals.year(int(text)), value)
        # A quantity this large is round, or is written with commas, or the words around it show what it is.
        if (
            len(text) > 5
            and not text.endswith("000")
            and not is_counted
            and not QUANTITY.search(sentence_before(stretch, match))
        ):
            return Token(Kind.CODE, digits(text))
    return Token(Kind.NUMBER, number(text), value)
