"""LaTeX becomes the notation that it would print, which is then read like any other."""

import re
import unicodedata
from collections.abc import Iterator

from legato.text.lookahead import Match
from legato.text.markup.characters import visible
from legato.text.markup.scanner import Rules, Scanner
from legato.text.plain import FACTOR
from legato.text.vocabulary import any_of, word_set, word_table

RULES = Rules()

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau phi chi psi omega"
)
_SYMBOLS = {
    **{name: unicodedata.lookup(f"GREEK SMALL LETTER {name}") for name in _GREEK.split()},
    **{name.title(): unicodedata.lookup(f"GREEK CAPITAL LETTER {name}") for name in _GREEK.split()},
    **word_table("""
        lambda=λ, Lambda=Λ, varepsilon=ε, varphi=φ, times=×, cdot=×, div=÷, pm=±, mp=±, le=≤, leq=≤, ge=≥
        geq=≥, ne=≠, neq=≠, approx=≈, sim=≈, equiv=≡, lt=<, gt=>, infty=∞, to=→, rightarrow=→, Rightarrow=⟹
        implies=⟹, sum=∑, prod=∏, int=∫, partial=∂, nabla=∇, in=∈, notin=∉, subset=⊂, cup=∪, cap=∩, angle=∠
        circ=°, degree=°, ldots=…, cdots=…, dots=…, propto=∝, therefore=∴, sin=sin, cos=cos, tan=tan, log=log
        ln=ln, exp=exp, lim=lim, max=max, min=min
    """),
}
_FRACTIONS = word_set("frac dfrac tfrac cfrac")
_TEXTS = word_set("text textbf textit textrm mathrm operatorname emph mbox")
_WRAPPERS = word_set("boxed mathbf mathit mathbb mathcal boldsymbol overline underline vec hat bar")
_SILENT = word_set("left right big Big bigg Bigg quad qquad displaystyle limits")
_COMMAND = any_of(
    {*_SYMBOLS, *_FRACTIONS, *_TEXTS, *_WRAPPERS, *_SILENT, "sqrt", "begin", "end"} - {"nu", "ne", "to", "in"}
)
_OPERATORS = {"-": " − ", "*": " × ", "/": " ∕ ", "&": " ", "~": " ", "|": " ", "\\\\": ", ", "\\!": ""}
_LEXEME = re.compile(r"\\[A-Za-z]+|\\.|\d+(?:(?:\.|\{,\}|,(?=\d{3}(?!\d)))\d+)*|.")
_MAX_DEPTH = 16

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,60}\}){0,100}+\}){0,200}+\}"
_NO_TAG = r"(?:[^<]|<(?![/!|]|\w{1,20}>))"
# A formula has no ordinary words and no sentence's end, so the dollar of a price is soon known for one.
_PART = (
    rf"(?:\\(?:{any_of(_TEXTS)}|begin|end)\{{[^{{}}]{{0,80}}\}}|\\[A-Za-z]{{1,20}}|\\[^A-Za-z]"
    rf"|(?!{any_of('and or to for the is of per')}(?![A-Za-z]))[A-Za-z]{{1,3}}(?![A-Za-z])"
    r"|[.!](?! )|[\d\p{Greek}\p{Sm}*/^_{}()\[\],':;&%°² -])"
)


@RULES.on("$", rf"\$\$((?:{_PART}|\s){{1,1000}}+)\$\$")
@RULES.on("\\\\", rf"\\\(({_NO_TAG}{{1,400}}?)\\\)|\\\[({_NO_TAG}{{1,1000}}?)\\\]")
def _delimited(scanner: Scanner, match: Match) -> bool:
    formula = match[match.lastindex or 0]
    if match[0][0] == "\\" and re.fullmatch(r"[A-Za-z ]{4,}", formula):
        return False  # brackets that markdown escaped
    _put(scanner, formula, match, match.lastindex or 0)
    return True


@RULES.on("$", rf"(?<![A-Za-z\d])\$({_PART}{{1,300}}+)\$(?!(?!th)[A-Za-z\d])")
def _between_dollars(scanner: Scanner, match: Match) -> bool:
    formula = match[1]
    if formula != formula.strip() and not re.search(r"[\\^]|[A-Za-z] ?=", formula):
        return False
    if re.fullmatch(r"\d[\w.,]*,? [\w ,.]*[A-Z]", formula):
        return False  # two prices, as in `$15 USD, US$ 20`
    _put(scanner, formula, match, 1)
    return True


@RULES.on("\\\\", rf"(?<![:\\][\w.-]{{0,20}})\\{_COMMAND}(?![A-Za-z])(?:\[\d\])?(?:{_GROUP})?(?:{_GROUP})?")
def _bare_command(scanner: Scanner, match: Match) -> None:
    scanner.space()
    _put(scanner, match[0], match, 0)


def _put(scanner: Scanner, formula: str, match: Match, group: int) -> None:
    lexemes = iter(_LEXEME.findall(visible(formula)))
    notation = " ".join("".join(_item(lexeme, lexemes, 0) for lexeme in lexemes).split())
    notation = re.sub(rf"(?<!\d){FACTOR}| (?=[\^°%,!])|(?<=\^) ", "", notation)
    notation = re.sub(r"([∫∑∏]) ([^^]{1,12})\^(\S+)", r"\1 \2 → \3,", notation)
    notation = re.sub(r"(?:^|(?<=[=(^])|(?<=[=(] ))− ", "−", notation)
    scanner.put(notation, match, group)


def _item(lexeme: str, rest: Iterator[str], depth: int) -> str:
    """The notation for a lexeme, and for the arguments that it takes from the rest."""
    name = lexeme[1:] if lexeme[0] == "\\" else ""
    if depth > _MAX_DEPTH or lexeme == "}":
        return ""

    def argument() -> str:
        return _item(next((part for part in rest if part != " "), "}"), rest, depth + 1).strip()

    if lexeme == "{":
        return "".join(_item(part, rest, depth + 1) for part in iter(lambda: next(rest, "}"), "}"))
    if lexeme == "^":
        power = argument()
        return "° " if power == "°" else f"^{power} "
    if lexeme == "_":
        return f" {argument()} "
    if name in _FRACTIONS:
        above, below = argument(), argument()
        return f" {above}/{below} " if (above + below).isdecimal() else f" {above} ∕ {below} "
    if name == "sqrt":
        root = argument()
        if root == "[":
            degree = "".join(iter(lambda: next(rest, "]"), "]"))
            return f" {'∛' if degree == '3' else '√'}{argument()} "
        return f" √{root} "
    if name in _TEXTS or name in ("begin", "end"):
        words = "".join(iter(lambda: next(rest, "}"), "}")).lstrip(" {")
        return f" {words} " if name in _TEXTS else " "
    if lexeme in _OPERATORS:
        return _OPERATORS[lexeme]
    if name in _WRAPPERS or name in _SILENT or name in (",", ";", ":", " "):
        return " "
    if name:
        return f" {_SYMBOLS.get(name, name)} " if name.isalpha() else name
    return f"{FACTOR}{lexeme} " if lexeme.isalpha() else lexeme.replace("{,}", ",")
