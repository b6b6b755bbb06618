"""Text to Kokoro's tokens."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from legato.models.kokoro import SYMBOLS
from legato.models.kokoro.phonemes import DIALECTS, MAX_TOKENS, Phonemiser


@pytest.fixture(scope="module")
def phonemiser(folder):
    return Phonemiser(folder / SYMBOLS)


def spelled(phonemiser, script):
    symbols = {number: symbol for symbol, number in phonemiser.ids.items()}
    return ["".join(symbols[number] for number in ids) for ids in script.passages]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("a", "A boy, my little judge: how slow!", "ɐ bˈY, mI lˈɪTᵊl ʤˈʌʤ: hˌW slˈO!"),
        ("a", "Her button.", "hɜɹ bˈʌtᵊn."),
        ("b", "Where boats.", "wˌɛː bˈQts."),
        ("e", "Mucho aire.", "mˈuʧo ˈIɾe."),
        ("f", "Bonjour.", "bɔ̃ʒˈuʁ."),
        ("i", "Zero cena.", "ʣˈɛro ʧˈena."),
        ("a", "Say [[kˈoʊkəɹoʊ]] now.", "sˈA kˈOkəɹO nˈW."),
    ],
)
def test_espeaks_phonemes_become_the_models_symbols(phonemiser, language, text, expected):
    assert spelled(phonemiser, phonemiser.script(text, DIALECTS[language])) == [f"${expected}$"]


def test_text_beyond_the_limit_is_cut_at_pauses_and_loses_no_word(phonemiser):
    text = " ".join(["Seven elephants walked slowly by,"] * 40)
    script = phonemiser.script(text, DIALECTS["a"])
    passages = spelled(phonemiser, script)
    assert len(passages) > 2 and all(len(part) <= MAX_TOKENS + 2 and part.endswith(",$") for part in passages)
    assert [text[word.text] for word in script.words] == text.split()
    assert {"".join(passages)[word.phonemes] for word in script.words[1::5]} == {"ˈɛlɪfənts"}


PIECES = ["7777777", "word", " ", ", ", "[[", "]]", "ɑɑɑɑɑɑɑɑɑɑɑɑ", "$", "你好", "नमस्ते", "\0", "é", "😀"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from(list(DIALECTS)))
def test_cutting_keeps_every_sound_of_any_text(phonemiser, text, language):
    whole, cut = (phonemiser.script(text, DIALECTS[language], most) for most in (10**6, 20))
    assert all(3 <= len(ids) <= 22 and ids[1:-1].all() for ids in cut.passages)

    def sounds(script):
        symbols = "".join(spelled(phonemiser, script))
        return [symbols[word.phonemes].replace("$", "").replace(" ", "") for word in script.words]

    assert sounds(cut) == sounds(whole)
