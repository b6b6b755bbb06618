"""Properties of reading numbers, over seeded random text in every language."""

import random
import re

import pytest

from legato.text.numbers.languages import GRAMMARS
from legato.text.vocabulary import word_set
from tests.support.texts import segments

LOCALES = [*GRAMMARS, "de-CH", "es-MX", "es-US", "fr-BE", "fr-CH", "pt-PT", "zh-TW"]
MARKS = [*"    ..,,::--//+−–~°º%€$£¥½'()=x", " - ", "\u202f", "٣", "７"]
WORDS = sorted(
    word_set("h m km kg °C min Uhr Mio. mil e er ª am las le в o г. r. Mai mayo mars мая 年 第 个 元 EUR XII")
)


def scrap(rng):
    digits = "".join(rng.choices("0011223456789", k=rng.choice([1, 1, 2, 2, 2, 3, 3, 4, 9, 25])))
    return rng.choice(
        [digits, digits, rng.choice(MARKS), rng.choice(MARKS), f" {rng.choice(WORDS)} ", rng.choice(WORDS)]
    )


def read(text, language):
    return " ".join(segments(text, language=language, split="none"))


@pytest.mark.parametrize("language", LOCALES)
def test_any_mixture_of_digits_and_signs_is_read(language):
    rng = random.Random(language)
    for _ in range(100):
        text = "a " + "".join(scrap(rng) for _ in range(rng.randint(1, 12)))
        assert read(text, language), text


@pytest.mark.parametrize("language", GRAMMARS)
@pytest.mark.parametrize(
    "shape",
    ["-N km", "N,NN €", "$NN", "NN,N %", "1N:3N", "1N.0N.20NN", "N-1N kg", "N.NNN.NNN", "+NN NNN NNNNNN"],
)
def test_every_digit_sign_and_unit_makes_a_difference(language, shape):
    """So none is dropped, and no two amounts sound alike."""
    rng = random.Random(shape)
    text = re.sub("N", lambda _: rng.choice("123456789"), shape)
    others = [
        text[:at] + str(int(text[at]) % 9 + 1) + text[at + 1 :]
        for at, char in enumerate(shape)
        if char == "N"
    ]
    others += {text.lstrip("-+$"), text.rstrip(" kmg€%")} - {text}
    spoken = read(f"a {text}", language)
    assert not re.search(r"[\d€$%]|k[mg]", spoken)
    assert len({spoken, *(read(f"a {other}", language) for other in others)}) == len(others) + 1
