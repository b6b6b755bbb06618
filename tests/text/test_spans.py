"""Each segment names the client's own words, and where they are read."""

import pytest

from tests.support.texts import read_all, reader


def readings(*pushes, **settings):
    found = read_all(*pushes, **settings)
    return [
        (word.text, each.text[word.spoken_start : word.spoken_end]) for each in found for word in each.words
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Dr. Lee paid $4.75.",
            [
                ("Dr.", "Doctor"),
                ("Lee", "Lee"),
                ("paid", "paid"),
                ("$4.75.", "four dollars and seventy-five cents"),
            ],
        ),
        ("$3.5 million", [("$3.5", "three point five"), ("million", "million dollars")]),
        (
            "(555) 010-4477",
            [("(555)", "five five five,"), ("010-4477", "zero one zero, four four seven seven")],
        ),
        ("3 - 5 — so", [("3", "three"), ("-", "to"), ("5", "five"), ("—", ""), ("so", "so")]),
        (
            "**Note:** [a guide](https://a.org). 🎉",
            [("**Note:**", "Note"), ("[a", "a"), ("guide](https://a.org).", "guide"), ("🎉", "")],
        ),
        ("<think>Hm.</think>It&#39;s <spell>AB</spell>", [("It&#39;s", "It's"), ("AB", "A, B")]),
        ("$x = 5$", [("$x", "x"), ("=", "equals"), ("5$", "five")]),
        (
            "It is <b>done</b>. 🎉 Go",
            [("It", "It"), ("is", "is"), ("done", "done"), (".", ""), ("🎉", ""), ("Go", "Go")],
        ),
        ("**Done.** Next", [("**Done.**", "Done"), ("Next", "Next")]),
        ("- A <style> tag", [("-", ""), ("A", "A"), ("<style>", "style"), ("tag", "tag")]),
        ("cafe\u0301", [("cafe\u0301", "café")]),
    ],
)
def test_words_and_their_readings(text, expected):
    assert readings(text) == expected


def test_a_sign_that_is_left_to_the_model_is_a_spoken_word():
    assert readings("Hinta on 5 € tai 3 %", language="fi")[3::3] == [("€", "€"), ("%", "%")]


def test_each_chinese_character_is_a_word():
    assert readings("你好，AI。", language="") == [("你", "你"), ("好，", "好"), ("AI。", "AI")]


@pytest.mark.parametrize("verbatim", [False, True])
def test_the_words_of_plain_prose_are_those_between_its_spaces(verbatim):
    text = '"Why?" she asked (twice), at 5:30 p.m. on Jan. 3, 2025.\r\nIt’s a well-known 20% fee—sadly.'
    words = [word for word, _ in readings(text, verbatim=verbatim, split="sentence")]
    assert words == text.split()


def test_offsets_count_code_points_across_flushes_and_discards():
    reading = reader()
    reading.push("😊 One.")
    reading.flush()
    assert [(word.start, word.end) for word in reading.pop().words] == [(0, 1), (2, 6)]
    reading.push("Two. Three <think>unclosed")
    assert reading.pop().words[0].start == 6
    reading.discard()
    assert reading.pending_chars == 0
    reading.push("Four.")
    reading.flush()
    assert [(word.text, word.start) for word in reading.pop().words] == [("Four.", 32)]


def test_a_word_whose_reading_is_cut_is_named_once():
    found = read_all("$777,777,777.77", max_chars=60)
    assert len(found) > 1
    assert [word.text for segment in found for word in segment.words] == ["$777,777,777.77"]
