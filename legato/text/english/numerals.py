"""English words for numbers, and the ways in which they are written."""

import re
import unicodedata

from legato.text.plain import THOUSANDS, VULGAR

INTEGER = (
    rf"(?:\d{{1,3}}(?:[,{THOUSANDS}]\d{{3}})+(?!\d)|\d{{1,2}}(?:,\d\d)+,\d{{3}}(?!\d)"
    r"|[1-9]\d{0,2}(?:'\d{3})+(?!\d)|[1-9]\d{0,2}(?: \d{3})* 000(?!\d)|\d+)"
)
NUMBER = rf"(?:{INTEGER}(?:\.\d+)?|(?<![\w.])\.\d+)"
FRACTION = rf"(?:(?:\d{{1,4}}[ -])?\d{{1,4}}/\d{{1,4}}(?![\d/])|(?:\d{{1,4}} ?)?[{VULGAR}])"
SCALE = r"(?:thousand|million|billion|trillion|lakhs?|crores?)\b"

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = (
    *((10**18, "quintillion"), (10**15, "quadrillion"), (10**12, "trillion"), (10**9, "billion")),
    *((10**6, "million"), (1000, "thousand"), (100, "hundred")),
)
_ORDINAL_ENDINGS = {
    **{"one": "first", "two": "second", "three": "third", "five": "fifth"},
    **{"eight": "eighth", "nine": "ninth", "twelve": "twelfth", "y": "ieth"},
}
_MAX_DIGITS = 21


def cardinal(value: int) -> str:
    for scale, name in _SCALES:
        if value >= scale:
            count, rest = divmod(value, scale)
            return f"{cardinal(count)} {name} {cardinal(rest)}" if rest else f"{cardinal(count)} {name}"
    if value < len(_SMALL):
        return _SMALL[value]
    tens, ones = divmod(value, 10)
    return f"{_TENS[tens - 2]}-{_SMALL[ones]}" if ones else _TENS[tens - 2]


def ordinal(value: int) -> str:
    words = cardinal(value)
    for ending, changed in _ORDINAL_ENDINGS.items():
        if words.endswith(ending):
            return words.removesuffix(ending) + changed
    return words + "th"


def digits(text: str) -> str:
    return " ".join(_SMALL[int(char)] for char in text if char.isdecimal())


def pair(value: int) -> str:
    """The second half of a year or a time."""
    return f"oh {cardinal(value)}" if value < 10 else cardinal(value)


def year(value: int) -> str:
    century, rest = divmod(value, 100)
    if century < 10 or (century % 10 == 0 and rest < 10):
        return cardinal(value)
    return f"{cardinal(century)} {pair(rest) if rest else 'hundred'}"


def in_pairs(text: str) -> str:
    """Reads a number that is a name: `737` is seven thirty-seven. A long one goes digit by digit."""
    if len(text) > 4:
        return digits(text)
    hundreds, rest = divmod(value := int(text), 100)
    return f"{cardinal(hundreds)} {pair(rest)}" if 0 < hundreds < 10 and rest else year(value)


def number(text: str) -> str:
    """Reads `1,234.5`. A code, such as `007` or a card's number, is read digit by digit."""
    whole, _, fraction = re.sub(r"[,'\s]", "", text).partition(".")
    is_code = len(whole) > _MAX_DIGITS or (len(whole) > 1 and whole.startswith("0"))
    words = digits(whole) if is_code or not whole else cardinal(int(whole))
    return f"{words} point {digits(fraction)}".lstrip() if fraction else words


def value_of(text: str) -> float:
    return float(re.sub(r"[,'\s]", "", text))


def plural(words: str) -> str:
    return re.sub("y$", "ie", re.sub("x$", "xe", words)) + "s"


def fraction(text: str) -> str:
    """Reads `3/4`, `2 1/2` and `2½`."""
    text = re.sub(f"[{VULGAR}]", lambda vulgar: " " + unicodedata.normalize("NFKC", vulgar[0]), text)
    *whole, above, below = map(int, re.findall(r"\d+", text))
    if below < 2:
        part = f"{cardinal(above)} over {cardinal(below)}"
    else:
        name = {2: "half", 4: "quarter"}.get(below) or ordinal(below).removeprefix(
            "one " * (below % 100 == 0)
        )
        one = ("an" if name.startswith("e") else "a") if whole else "one"
        part = f"{one} {name}" if above == 1 else f"{cardinal(above)} {name.replace('half', 'halve')}s"
    return f"{cardinal(whole[0])} and {part}" if whole else part


def fraction_as_adjective(text: str) -> str:
    """As in `a half inch` and `a three quarter inch`."""
    return re.sub("^one (?=half|quarter)|s$", "", fraction(text))


def spell(text: str) -> str:
    """Letters and digits one by one. A hyphen keeps the letter A from being read as the article."""
    names = [digits(char) if char.isdecimal() else char.upper() for char in text if char.isalnum()]
    return re.sub(r"\bA (?=\w)", "A-", " ".join(names))
