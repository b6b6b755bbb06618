import pytest

from legato.text.length import weight
from tests.support.texts import OSEI, UNPUNCTUATED_CHINESE, UNPUNCTUATED_ENGLISH, reader, segments

SPLITS = ["auto", "sentence", "clause", "none"]


@pytest.mark.parametrize("pushes", [[OSEI], list(OSEI)], ids=["whole", "by character"])
def test_osei_is_four_segments(pushes):
    assert segments(*pushes, verbatim=True) == [
        "Dr. Osei paid $4.75 in 2021.",
        "The answer is no.",
        "(Try later.)",
        "Bye",
    ]


@pytest.mark.parametrize(
    "marked",
    [
        "See No. 5 and Fig. 2.|It is fine.",
        "J. K. Rowling met Mrs. Lee, e.g. in the U.S. Army.|So did I.|Yes",
        "We close at 5 p.m.|We open at 9 a.m. on Monday.",
        "It is on Main St.|The St. Paul office is not.",
        'He said "Go."|Then "Why?" she asked.|Really?!|Yes.',
        "Well... maybe not...|Fine.",
        "Visit example.com or v1.2.3 now.|ok then.|Good",
        "你好。|他说：“再见！”|好的",
        "यह ठीक है।|धन्यवाद",
    ],
)
def test_sentences(marked):
    text = marked.replace("|", " ")
    assert segments(*text, split="sentence", verbatim=True) == marked.split("|")


def test_lines_end_segments_unless_they_are_wrapped_prose():
    wrapped = "This line is long enough to have been wrapped by an editor just before"
    text = f"Dear Ann\nHow are you\ntoday\n\n{wrapped}\nMonday came\n- one\n- two"
    expected = ["Dear Ann", "How are you today", f"{wrapped} Monday came", "- one", "- two"]
    for newline in ("\n", "\r\n", "\r"):
        assert segments(text.replace("\n", newline), verbatim=True) == expected


@pytest.mark.parametrize(
    ("split", "marked"),
    [
        ("auto", "Well, it came on May 3, 2020,|and we paid it; all of it.|Then we left, at last."),
        ("sentence", "Well, it came on May 3, 2020, and we paid it; all of it.|Then we left, at last."),
        ("clause", "Well, it came on May 3, 2020,|and we paid it;|all of it.|Then we left,|at last."),
        ("none", "Well, it came on May 3, 2020, and we paid it; all of it. Then we left, at last."),
    ],
)
def test_splits(split, marked):
    assert segments(marked.replace("|", " "), split=split, verbatim=True) == marked.split("|")


@pytest.mark.parametrize("start", ["It was a fine day, ", "It was fine. ", "Is it? ", "# Title\n"])
def test_a_segment_comes_as_soon_as_its_end_is_certain(start):
    reading = reader()
    reading.push(start[:-1])
    assert reading.pop() is None
    reading.push(start[-1])
    assert reading.pop()


def test_a_flush_ends_a_segment_and_the_next_starts_early_again():
    reading = reader()
    reading.push("One moment")
    reading.flush()
    reading.flush()
    reading.push("I have found it, at last. And")
    assert [segment.text for segment in iter(reading.pop, None)] == [
        "One moment",
        "I have found it,",
        "at last.",
    ]
    assert reading.pending_chars == len("And")


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(
    ("text", "joint"),
    [(UNPUNCTUATED_ENGLISH, " "), (UNPUNCTUATED_CHINESE, ""), ("x" * 999, "")],
    ids=range(3),
)
def test_text_without_punctuation_is_cut_and_kept_whole(text, joint, split):
    found = segments(text, max_chars=200, language="", split=split)
    assert joint.join(found) == text
    assert all(200 / 3 <= weight(segment) <= 200 for segment in found[:-1])


def test_a_segment_that_grows_when_spelled_out_is_cut_again():
    text = "Pay $777,777.77 or $888,888.88 now"
    found = segments(text, max_chars=60)
    assert " ".join(found) == segments(text)[0]
    assert all(20 < len(segment) <= 60 for segment in found)


def test_a_link_longer_than_a_segment_is_not_read_out():
    text = f"See [this](https://example.com/{'a1' * 300}) now."
    assert " ".join(segments(text, max_chars=100)) == "See this now."


@pytest.mark.parametrize("text", ["😊", "👨‍👩‍👧 🇬🇭", "...", "**", "---\n\n---", "🎉" * 2000], ids=range(6))
@pytest.mark.parametrize("verbatim", [True, False])
def test_nothing_to_say_is_one_empty_segment(text, verbatim):
    assert segments(text, verbatim=verbatim) == [""]


def test_blank_text_is_no_segment_and_trailing_emoji_add_none():
    assert segments(" \n\t") == []
    assert segments("Done! 😊") == ["Done!"]


def test_the_first_segment_of_a_long_text_leaves_the_rest_unread():
    reading = reader()
    reading.push("It costs $5. " * 8000)
    reading.flush()
    assert reading.pop().text == "It costs five dollars."
    assert reading.pending_chars == 13 * 8000 - 13
    assert reading._scanner.position < 200


@pytest.mark.parametrize("filler", ["<b>", ". ", "😊", "\n"])
def test_a_brief_pop_does_not_read_all_of_a_long_text_without_speech(filler):
    reading = reader()
    reading.push(filler * (5000 // len(filler)) + "Hi")
    reading.flush()
    assert reading.pop(within_s=0) is None
    assert reading.stopped_early and reading._scanner.position < 4500
    while (segment := reading.pop(within_s=0)) is None:
        assert reading.stopped_early
    assert segment.text == "Hi"
    assert reading.pop(within_s=60) is None and not reading.stopped_early


@pytest.mark.parametrize("filler", ["? ", "🎉 "])
def test_a_long_unspoken_run_is_reported_in_fewer_words(filler):
    reading, text = reader(), "Hi. " + filler * 3000 + "Bye."
    reading.push(text)
    reading.end()
    words = [word for segment in iter(reading.pop, None) for word in segment.words]
    assert len(words) < 2100 and " ".join(word.text for word in words) == text
