"""The kinds of token in English, such as dates and money, each read as a person would read it aloud."""

from legato.text.english import (
    capitals,
    codes,
    dates,
    labels,
    marks,
    measures,
    money,
    numbers,
    places,
    slashes,
    symbols,
    times,
    web,
    words,
)
from legato.text.tokens import Classes

MARKS = marks.CLASSES
CLASSES = Classes(
    web.CLASSES,
    codes.PHONES,
    codes.ANNOUNCED,
    dates.CLASSES,
    times.CLASSES,
    places.CLASSES,
    money.CLASSES,
    codes.GROUPS,
    measures.CLASSES,
    labels.CLASSES,
    numbers.IDIOMS,
    slashes.CLASSES,
    numbers.FORMS,
    codes.SERIALS,
    symbols.CLASSES,
    numbers.PLAIN,
    words.ABBREVIATIONS,
    capitals.CLASSES,
    words.CLASSES,
)
