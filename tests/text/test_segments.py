import itertools
import random

import pytest

from legato.text import Segmenter
from legato.text.length import weight
from tests.support.texts import CHAT_REPLY, OSEI, UNPUNCTUATED_CHINESE, UNPUNCTUATED_ENGLISH, segments

SPLITS = ["auto", "sentence", "clause", "none"]


@pytest.mark.parametrize("pushes", [[OSEI], list(OSEI)], ids=["whole", "by character"])
def test_osei_is_four_segments(pushes):
    assert segments(*pushes, normalize=False) == [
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
    assert segments(*text, split="sentence", normalize=False) == marked.split("|")


def test_ordinals_with_a_dot_end_no_sentence_in_german():
    assert segments("Am 3. Oktober ist frei. Gut.", language="de_DE") == ["Am 3. Oktober ist frei.", "Gut."]


def test_lines_end_segments_unless_they_are_wrapped_prose():
    wrapped = "This line is long enough to have been wrapped by an editor just before"
    text = f"Dear Ann\nHow are you\ntoday\n\n{wrapped}\nMonday came\n- one\n- two"
    expected = ["Dear Ann", "How are you today", f"{wrapped} Monday came", "- one", "- two"]
    for newline in ("\n", "\r\n", "\r"):
        assert segments(text.replace("\n", newline), normalize=False) == expected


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
    assert segments(marked.replace("|", " "), split=split, normalize=False) == marked.split("|")


@pytest.mark.parametrize("start", ["It was a fine day, ", "It was fine. ", "Is it? ", "# Title\nA"])
def test_a_segment_comes_as_soon_as_its_end_is_certain(start):
    segmenter = Segmenter(300, language="en")
    segmenter.push(start[:-1])
    assert segmenter.pop() is None
    segmenter.push(start[-1])
    assert segmenter.pop()


def test_a_flush_ends_a_segment_and_the_next_starts_early_again():
    segmenter = Segmenter(300, language="en")
    segmenter.push("One moment")
    segmenter.flush()
    segmenter.flush()
    segmenter.push("I have found it, at last. And")
    assert list(iter(segmenter.pop, None)) == ["One moment", "I have found it,", "at last."]
    assert segmenter.pending_chars == len("And")


PARTS = [
    *OSEI.split(),
    *CHAT_REPLY.split(" "),
    *[" "] * 60,
    *[
        "\n",
        "\r\n",
        "\r",
        "\n\n",
        " " * 40,
        "." * 40,
        "。",
        "你好，",
        "」",
        "…",
        "--",
        "–",
        "😊",
        "12",
        "St.",
    ],
    *["[breath]", "speaker_2:", "\ud83d", "\0", "\ue000", "٣", "²", "https://a.org/" + "x" * 90],
]


@pytest.mark.parametrize("seed", range(200))
def test_any_text_gives_the_same_fitting_segments_however_it_is_pushed(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(PARTS, k=rng.randint(1, 80)))
    settings = {
        "max_chars": rng.choice([30, 60, 300]),
        "split": rng.choice(SPLITS),
        "normalize": rng.random() < 0.7,
        "language": rng.choice(["en", "de", ""]),
        "tags": ["[breath]", "speaker_2:"],
    }
    whole = segments(text, **settings)
    cuts = sorted([0, len(text), *rng.choices(range(len(text)), k=6)])
    assert segments(*text, **settings) == whole
    assert segments(*(text[a:b] for a, b in itertools.pairwise(cuts)), **settings) == whole
    assert all(weight(segment) <= settings["max_chars"] for segment in whole)
    "".join(whole).encode()


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(
    ("text", "joint"),
    [(UNPUNCTUATED_ENGLISH, " "), (UNPUNCTUATED_CHINESE, ""), ("x" * 999, "")],
    ids=range(3),
)
def test_text_without_punctuation_is_cut_and_kept_whole(text, joint, split):
    found = segments(text, max_chars=200, language="", split=split)
    assert joint.join(found) == text
    assert all(100 <= weight(segment) <= 200 for segment in found[:-1])


def test_a_segment_that_grows_when_spelled_out_is_cut_again():
    text = "Pay $777,777.77 or $888,888.88 now"
    found = segments(text, max_chars=60)
    assert " ".join(found) == segments(text)[0]
    assert all(20 < len(segment) <= 60 for segment in found)


def test_a_link_longer_than_a_segment_is_not_read_out():
    text = f"See [this](https://example.com/{'a1' * 300}) now."
    assert " ".join(segments(text, max_chars=100)) == "See this now."


@pytest.mark.parametrize("text", ["😊", "👨‍👩‍👧 🇬🇭", "...", "**", "---\n\n---", "🎉" * 2000], ids=range(6))
@pytest.mark.parametrize("normalize", [True, False])
def test_nothing_to_say_is_one_empty_segment(text, normalize):
    assert segments(text, normalize=normalize) == [""]


def test_blank_text_is_no_segment_and_trailing_emoji_add_none():
    assert segments(" \n\t") == []
    assert segments("Done! 😊") == ["Done!"]


def test_the_first_segment_of_a_long_text_costs_one_segment_of_work(monkeypatch):
    segmenter = Segmenter(300, language="en")
    normalize, seen = segmenter._normalizer.normalize, []
    monkeypatch.setattr(segmenter._normalizer, "normalize", lambda text: seen.append(text) or normalize(text))
    segmenter.push("It costs $5. " * 8000)
    segmenter.flush()
    assert segmenter.pop() == "It costs five dollars."
    assert seen == ["It costs $5."]
    assert segmenter.pending_chars == 13 * 8000 - 12


@pytest.mark.parametrize("normalize", [True, False])
def test_every_segment_of_a_dialogue_names_its_speaker(normalize):
    text = "speaker_1:Hi. How are you speaker_2: Fine. And you?"
    assert segments(text, split="clause", normalize=normalize, tags=["speaker_1:", "speaker_2:"]) == [
        "speaker_1:Hi.",
        "speaker_1:How are you",
        "speaker_2:Fine.",
        "speaker_2:And you?",
    ]
