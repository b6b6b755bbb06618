"""English words for numbers."""

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = ((10**12, "trillion"), (10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred"))
_ORDINAL_ENDINGS = {
    **{"one": "first", "two": "second", "three": "third", "five": "fifth"},
    **{"eight": "eighth", "nine": "ninth", "twelve": "twelfth", "y": "ieth"},
}
_MAX_DIGITS = 15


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


def number(text: str) -> str:
    """Reads `1,234.5`. A code, such as `007` or a card's number, is read digit by digit."""
    whole, _, fraction = text.replace(",", "").partition(".")
    is_code = len(whole) > _MAX_DIGITS or (len(whole) > 1 and whole.startswith("0"))
    words = digits(whole) if is_code or not whole else cardinal(int(whole))
    return f"{words} point {digits(fraction)}".lstrip() if fraction else words
