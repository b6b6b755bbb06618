import pytest

from legato.models.normalisation import grammar_for, read_numbers, simplified


@pytest.mark.parametrize(
    ("text", "grammar", "read"),
    [
        ("Pour in 2¼ cups for $5.", "en", "Pour in two¼ cups for five dollars."),
        ("Read the [2] note.", "en", "Read the [two] note."),
        (' say "2" \\ 3\n4 ', "en", ' say "two" \\ three\nfour '),
        ("a\x002 \ud800", "en", "a\x00two \ud800"),
        ('他说"3个"', "zh", '他说"三个"'),
    ],
)
def test_what_a_grammar_cannot_take_stays_as_written(text, grammar, read):
    assert read_numbers(text, grammar) == read


@pytest.mark.parametrize(
    ("text", "language", "grammar"),
    [
        ("Room 5", "", "en"),
        ("Room 5", "zh-CN", "zh"),
        ("25", "", None),
        ("Room 5", "auto", "en"),
        ("Room 5", "de", None),
        ("Tengo 3 años y un perro", "", None),
        ("Samsung 9100 PRO NVMe SSD drive", "en_US", "en"),
        ("5号房间", "en", "zh"),
        ("東京5時", "ja", None),
        ("私は3歳です", "", None),
    ],
)
def test_the_stated_language_and_then_the_text_choose_the_grammar(text, language, grammar):
    assert grammar_for(text, language) == grammar


def test_only_the_script_is_simplified():
    assert simplified(" 後來 3 個，OK ") == " 后来 3 个，OK "
