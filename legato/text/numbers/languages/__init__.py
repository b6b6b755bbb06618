"""One grammar a language. To add one, write its module and list it here."""

from legato.text.numbers.grammar import Grammar
from legato.text.numbers.languages.chinese import Chinese
from legato.text.numbers.languages.dutch import Dutch
from legato.text.numbers.languages.french import French
from legato.text.numbers.languages.german import German
from legato.text.numbers.languages.italian import Italian
from legato.text.numbers.languages.portuguese import Portuguese
from legato.text.numbers.languages.slavic import Polish, Russian
from legato.text.numbers.languages.spanish import Spanish

GRAMMARS: dict[str, type[Grammar]] = {
    "de": German,
    "es": Spanish,
    "fr": French,
    "it": Italian,
    "nl": Dutch,
    "pl": Polish,
    "pt": Portuguese,
    "ru": Russian,
    "zh": Chinese,
}
