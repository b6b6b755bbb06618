"""The reader gives a model its text as the model declares."""

import pytest

from legato.contract.text import Condition, Enclosure, TextNeeds
from tests.support.texts import read_all, reader, segments

TAGS = TextNeeds(
    tags=("[laughter]", "<laughter>", "</laughter>"),
    tag_patterns=(r"\[Question-\w+\]",),
    pronunciations=(r"\{[A-Za-z0-9 ]+\}", r"[A-Z]+[1-5]"),
)
DESCRIBED = TextNeeds(
    descriptions=(Enclosure("(", ")"), Enclosure("You are", "<|end|>")), keeps_punctuation=True
)
DIALOGUE = TextNeeds(speakers=("speaker_1:", "speaker_2:"))


@pytest.mark.parametrize("verbatim", [False, True])
@pytest.mark.parametrize(
    "marked",
    [
        "That is funny. [laughter]",
        "That is funny.|[laughter] Go on.",
        "[laughter]",
        "Oh.|<laughter>No. Not that.</laughter>|Sorry.",
        "Say {HH AH0 L OW1} or XUAN4 [Question-ah].",
        "{ni3}{hao3}",
    ],
)
def test_a_models_own_markup_passes_whole(marked, verbatim):
    assert segments(*marked.replace("|", " "), needs=TAGS, verbatim=verbatim) == marked.split("|")


def test_a_span_that_must_be_cut_is_closed_and_opened_again():
    assert segments("<laughter>One.", None, "Two.</laughter> Three.", needs=TAGS) == [
        "<laughter>One.</laughter>",
        "<laughter>Two.</laughter>",
        "Three.",
    ]
    found = segments(f"<laughter>{'so funny ' * 20}</laughter>", needs=TAGS, max_chars=80)
    assert "".join(found).count("so funny") + "|".join(found).count("so</") == 20
    assert all(
        text.startswith("<laughter>") and text.endswith("</laughter>") and len(text) <= 80 for text in found
    )


def test_text_among_its_tags_is_read_as_usual():
    text = "[laughter] I <laughter>paid</laughter> $5 [twice]"
    assert segments(text, needs=TAGS) == ["[laughter] I <laughter>paid</laughter> five dollars, twice"]


def test_tags_are_not_words_and_pronunciations_are():
    (segment,) = read_all("[laughter] Say {ni3}", needs=TAGS)
    assert [word.text for word in segment.words] == ["Say", "{ni3}"]


@pytest.mark.parametrize(
    "description",
    [
        "(An old man, slow and warm. Aged 80)",
        "(25岁)",
        "(A man (very old), slow)",
        "You are kind. Be brief.<|end|>",
    ],
)
def test_a_leading_description_governs_every_segment(description):
    found = read_all(*f"{description}Come in. Sit.", None, "Tea?", needs=DESCRIBED)
    assert [each.text for each in found] == [description + text for text in ("Come in.", "Sit.", "Tea?")]
    assert [word.text for each in found for word in each.words] == ["Come", "in.", "Sit.", "Tea?"]


def test_a_description_outlasts_an_interruption():
    reading = reader(needs=DESCRIBED)
    reading.push("(Old)One. Two")
    assert reading.pop().text == "(Old)One."
    reading.discard()
    reading.push("Three. ")
    assert reading.pop().text == "(Old)Three."


def test_no_other_bracket_can_be_taken_for_a_description():
    assert segments("No. (Try later.) Or (maybe) not", needs=DESCRIBED) == [
        "No.",
        "Try later.",
        "Or (maybe) not",
    ]
    assert segments("(Try later.)", needs=DESCRIBED) == ["Try later."]
    assert segments("You are late. Go.", needs=DESCRIBED) == ["You are late.", "Go."]


def test_a_model_may_keep_its_punctuation():
    text = "Well... **it** works (mostly) — try it?!"
    assert segments(text, needs=TextNeeds(keeps_punctuation=True), split="sentence") == [
        text.replace("*", "")
    ]


def test_after_the_first_segment_short_sentences_are_joined():
    needs = TextNeeds(min_chars=20)
    text = "Yes. No. Maybe. It is hard to say. Fine."
    assert segments(*text, needs=needs) == ["Yes.", "No. Maybe. It is hard to say.", "Fine."]
    assert segments("Yes. No.", None, "Maybe.", needs=needs) == ["Yes.", "No.", "Maybe."]
    assert len(segments(text, needs=needs, split="sentence")) == 5


def test_a_dialogue_stays_whole_and_is_cut_where_the_speaker_changes():
    text = "speaker_1:Hello there, my friend. How are you? speaker_2:Fine. And you? All well?"
    assert segments(*text, needs=DIALOGUE) == [text]
    assert segments(text, needs=DIALOGUE, max_chars=80) == [
        "speaker_1:Hello there, my friend. How are you?",
        "speaker_2:Fine. And you? All well?",
    ]


@pytest.mark.parametrize("verbatim", [False, True])
def test_every_segment_of_a_dialogue_names_its_speaker(verbatim):
    text = "speaker_1:Hi. How are you speaker_2： Fine. And you? speaker_1:"
    assert segments(text, None, "Yes.", split="clause", verbatim=verbatim, needs=DIALOGUE) == [
        "speaker_1:Hi.",
        "speaker_1:How are you",
        "speaker_2:Fine.",
        "speaker_2:And you?",
        "speaker_1:Yes.",
    ]


def test_a_request_can_meet_a_models_conditions():
    needs = TextNeeds(
        whole_when=(Condition("instructions", "BGM"),), verbatim_when=(Condition("task", "music"),)
    )
    text = "It is 5. Go."
    assert segments(text, needs=needs, options={"instructions": "slow"}) == ["It is five.", "Go."]
    assert segments(text, needs=needs, options={"instructions": "with BGM"}) == ["It is five. Go."]
    assert segments(text, needs=needs, options={"task": "music"}) == ["It is 5.", "Go."]


def test_a_text_without_letters_is_in_the_language_that_the_model_assumes():
    assert segments("1+1=2", language="") == ["one plus one equals two"]
    assert segments("1+1=2", language="", needs=TextNeeds(assumed_language="zh")) == ["1+1=2"]
