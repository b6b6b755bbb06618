"""Numbers that name something rather than count it, and so are read digit by digit."""

import re

from legato.text.english.context import counts_something, is_arithmetic, sentence_before
from legato.text.english.numerals import digits, in_pairs, number, spell
from legato.text.plain import THOUSANDS
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of

PHONES, ANNOUNCED, GROUPS, SERIALS = Classes(), Classes(), Classes(), Classes()

_DASH = "[-–—−]"
_GAP = rf"(?: ?{_DASH} ?|[ .{THOUSANDS}])"
_ALONE = r"(?<![\w.+$€£-])"
_DIALLED = re.compile(
    r"(?i)\b(?:call|calling|dial|dialing|text|phone|tel|telephone|fax|mobile|cell|hotline|whatsapp|reach)\b"
    r"(?:\W+(?:us|me|them|him|her|at|on|is|number|no|back|now))*\W*\Z"
)

# Nouns that always name a code, and those that do so only with "number" or right before it.
_CODES = any_of(
    "code codes pin otp passcode password passphrase zip postcode zipcode cvv cvc ssn iban pnr sku isbn imei "
    "vin id reference ref token extension ext digits locator"
)
_OWNERS = any_of(
    "order account acct card ticket invoice case claim policy booking reservation confirmation tracking "
    "serial routing member membership customer patient employee transaction receipt license licence passport "
    "verification flight train phone mobile security model part prescription badge plate"
)
_LINK = r"(?:\W*\b(?:is|was|are|be|reads|now|still|again|to|as))*[\s:#=,\"'“(—–-]*\Z"
_ANNOUNCEMENT = re.compile(
    rf"(?i)\b(?:{_CODES}|(?:{_OWNERS}|your|my|our|po) ?(?:number|num|no|#)|last (?:four|4|five|six)"
    r"|p\.?o\.? box)(?!\w)\.?"
    rf"(?:(?P<between>(?:\W+\w+){{1,8}}?)(?:\W+(?:is|was|are)\b|:))??{_LINK}"
    rf"|\b(?:{_OWNERS}\W{{0,3}}|(?:confirmation|booking|tracking|serial) (?:is|was)\W+)\Z"
)
_QUANTITY = re.compile(
    r"(?i)\b(?:total|balance|amount|price|cost|fee|limit|count|length|size|worth|discount|population|year)\b"
)
_ENDING = re.compile(r"(?i)\b(?:end(?:s|ing|ed)?|start(?:s|ing)?|begin(?:s|ning)?)(?: (?:in|with))?\W+\Z")
_HAS_DIGITS = re.compile(
    rf"(?i)\b(?:{_OWNERS}|{_CODES}|number|visa|mastercard|amex|checking|savings|one)s?\b"
)
_ANNOUNCED_AFTER = re.compile(
    rf"(?i)\W* (?:is|as) (?:your|the|my) (?:[\w-]+ ){{0,3}}(?:{_CODES}|{_OWNERS} number)\b"
)
_MASK = re.compile(r"(?:••|\b[xX]{3,})[ -]?\Z")
_KEYED = re.compile(r"(?i)\b(?:enter|type|input|key in|punch in|use)\W+\Z")
_IN_A_LIST = re.compile(r"(?:, |,? (?:and|or|not) )\Z")


@PHONES.on(
    "+",
    rf"(?<![\w+])\+\d{{1,3}}(?:{_GAP}?\(\d{{1,4}}\){_GAP}?\d{{2,4}})?(?:{_GAP}\d{{1,12}}){{1,5}}\b"
    rf"|(?<![\w+])\+\d{{8,15}}\b",
)
def _international(stretch: Stretch, match: re.Match[str]) -> Token | None:
    return _phone(stretch, match) if sum(map(str.isdecimal, match[0])) >= 8 else None


@PHONES.on(
    r"\d(",
    rf"{_ALONE}(?:1{_GAP}?)?(?:\(\d{{3}}\){_GAP}?|\d{{3}}(?:{_GAP}|/))\d{{3}}{_GAP}\d{{4}}\b(?!{_DASH}\d)",
)
@PHONES.on(r"\d(", rf"{_ALONE}(?:\(0\d{{1,4}}\) ?|0\d{{2,4}}[ {THOUSANDS}])\d{{3,6}}(?:{_GAP}\d{{3,4}})?\b")
@PHONES.on("0", rf"{_ALONE}0\d(?:[ .]\d\d){{4}}\b")
def _phone(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.CODE, "plus " * match[0].startswith("+") + _groups(match[0]))


def _groups(text: str) -> str:
    return ", ".join(
        "eight hundred" if group == "800" else digits(group) for group in re.findall(r"\d+", text)
    )


@PHONES.on("x", r"(?<=\d )x(\d{1,5})\b|(?<=\d{4})x(\d{1,5})\b")
def _extension(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_extension = stretch.last_kind() is Kind.CODE
    return Token(Kind.CODE, f"extension {digits(match[0])}") if is_extension else None


@PHONES.on("18", rf"{_ALONE}((?:1-)?8\d\d)-((?:\d{{3}}-)?[A-Z][A-Z\d-]*[A-Z])\b")
def _vanity(stretch: Stretch, match: re.Match[str]) -> Token:
    words = (digits(part) or part for part in re.findall(r"\d+|[A-Z]+", match[2]))
    return Token(Kind.CODE, f"{_groups(match[1])}, {' '.join(words)}")


@PHONES.on(r"\d", rf"{_ALONE}\d{{3}}{_DASH}\d{{4}}\b(?!{_DASH}\d)")
def _local(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_range = counts_something(stretch, match) or (match[0][2] == match[0][-1] == "0" and match[0][4] != "0")
    return None if is_range and not _DIALLED.search(stretch.before(match)) else _phone(stretch, match)


@PHONES.on(r"\d", rf"{_ALONE}\d{{3,}}(?:{_GAP}\d{{2,}})*\b(?![,.:/]\d|%)")
def _dialled(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_dialled = _DIALLED.search(stretch.before(match)) and not counts_something(stretch, match)
    is_reached = stretch.word_before(match).lower() == "reach"
    return _phone(stretch, match) if is_dialled and not is_reached else None


@ANNOUNCED.on(
    r"\d", rf"(?<![\w.,$€£])(?<!\d \d )\d+(?:(?:{_DASH}|[ {THOUSANDS}])\d+)*(?![\w%°]|[,.:/]\d|-[A-Za-z])"
)
def _announced(stretch: Stretch, match: re.Match[str]) -> Token | None:
    groups = re.findall(r"\d+", match[0])
    fewest = 2 if _ENDING.search(stretch.before(match)[-16:]) else 3
    if sum(map(len, groups)) < fewest or counts_something(stretch, match) or not is_announced(stretch, match):
        return None
    if re.fullmatch(r"\d{4}-\d\d-\d\d", match[0]):
        return None
    return Token(Kind.CODE, (" " if max(map(len, groups)) == 1 else ", ").join(map(digits, groups)))


def is_announced(stretch: Stretch, match: re.Match[str]) -> bool:
    """The words around it say that it is a code."""
    before = sentence_before(stretch, match)
    if _MASK.search(before):
        return True
    if found := _ANNOUNCEMENT.search(before):
        return not _QUANTITY.search(found["between"] or "")
    if _ENDING.search(before):
        return bool(_HAS_DIGITS.search(before)) and not re.search(
            r"(?i)\b(?:policy|membership|licen.e|booking)\W+\w+ in\W+\Z", before
        )
    if _IN_A_LIST.search(before) and Kind.CODE in (stretch.last_kind(2), stretch.last_kind(3)):
        return len(match[0]) > 3
    is_keyed = _KEYED.search(before) and len(match[0]) > 3 and not match[0].endswith("00")
    return bool(is_keyed or _ANNOUNCED_AFTER.match(stretch.after(match)))


@GROUPS.on(
    r"\d", rf"(?<![\w.])(?:\d+(?:{_DASH}\d+){{2,}}|\d{{4}}(?: \d{{4}}){{2,3}}|\d{{5}}-\d{{4}})\b(?!\.\d)"
)
def _grouped(stretch: Stretch, match: re.Match[str]) -> Token | None:
    groups = re.findall(r"\d+", match[0])
    if is_arithmetic(stretch, match.start()) or all(re.fullmatch(r"(19|20)\d\d", group) for group in groups):
        return None
    is_short = max(map(len, groups)) < 3 and not any(group.startswith("0") for group in groups)
    return Token(Kind.CODE, ", ".join(map(number if is_short else digits, groups)))


@ANNOUNCED.on("0", r"(?<!\w)0x([\dA-Fa-f]{2,16})\b")
def _hexadecimal(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.CODE, f"zero x {spell(match[1])}")


@SERIALS.on(
    r"\dA-Za-z",
    r"(?<![^\W_])(?=[A-Za-z\d-]{0,40}\d)(?:[A-Z][A-Z\d]*(?:-[A-Z\d]+)+|\d+(?:-[A-Z\d]+){2,}|[A-Za-z\d]+)"
    r"(?![^\W_]|[.,]\d)",
)
def _serial(stretch: Stretch, match: re.Match[str]) -> Token | None:
    """Letters with digits: `B2B`, `COVID-19`, `KT4926`."""
    runs = re.findall(r"\d+|[A-Za-z]+", match[0])
    if not re.search(r"\d", match[0]) or not re.search("[A-Za-z]", match[0]):
        return None
    is_code = len(match[0]) > 3 and (is_announced(stretch, match) or (len(runs) > 3 and match[0].isupper()))
    parts = (
        " ".join(_run(run, is_code) for run in re.findall(r"\d+|[A-Za-z]+", part))
        for part in match[0].split("-")
    )
    words = (", " if is_code else "-").join(parts)
    return Token(Kind.CODE if is_code else Kind.WORD, re.sub(r"\bA (?=\w)", "A-", words))


def _run(run: str, is_code: bool) -> str:
    if run.isalpha():
        is_word = len(run) > 3 and re.search("(?i)[aeiou]", run)
        return spell(run) if is_code and not is_word else run
    if not is_code and re.fullmatch(r"20[0-3]\d|1080|1440|2160|[1-9][1-9]0", run):
        return in_pairs(run)
    is_round = len(run) < 3 or (len(run) < 5 and run.endswith("00"))
    return number(run) if is_round and not is_code else digits(run)
