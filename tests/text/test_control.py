"""What a client or a deployment can ask of the reading: breaks, spellings, pronunciations and a language."""

import pytest

from legato.contract.capabilities import Capabilities
from legato.contract.text import TextNeeds
from legato.text import Reader
from legato.text.packer import MAX_BREAK_S
from legato.text.segment import Ending
from tests.support.texts import read_all, reader, segments

TAKES_IPA = TextNeeds(ipa=True)


def pauses(*pushes, **settings):
    return [(segment.text, segment.ending, segment.break_s) for segment in read_all(*pushes, **settings)]


@pytest.mark.parametrize(
    ("tag", "seconds"),
    [
        ('<break time="500ms"/>', 0.5),
        ("<break time='1.5s' />", 1.5),
        ("<break time=2s>", 2),
        ('<break strength="strong"/>', 0.7),
        ("<break/>", 0.4),
        ('<break time="soon"/>', 0.4),
        ('<break time="-3s"/>', 0.4),
        ('<break time="0s"/>', 0),
        ('<break time="99999999s"/>', MAX_BREAK_S),
        ("[pause:1.5s]", 1.5),
        ("[pause 250 ms]", 0.25),
        ("<#0.8#>", 0.8),
    ],
)
def test_a_break_ends_a_segment_with_its_length(tag, seconds):
    assert pauses(f"Wait {tag} now", split="none") == [
        ("Wait", Ending.CUT, seconds),
        ("now", Ending.CUT, None),
    ]


def test_a_break_after_a_sentence_does_not_hold_the_sentence_back():
    reading = reader()
    reading.push("Ready. ")
    assert reading.pop().text == "Ready."
    reading.push('<break time="1s"/>')
    pause = reading.pop()
    assert pause.is_pause and pause.break_s == 1


def test_breaks_in_a_row_add_up_to_a_bound():
    found = read_all("Go", *['<break time="4s"/>', None] * 500)
    assert [segment.break_s for segment in found] == [4, 8, MAX_BREAK_S]


def test_endings():
    assert pauses("First of all, one.\n\n# Two\nThree! Four") == [
        ("First of all,", Ending.CUT, None),
        ("one.", Ending.SENTENCE, None),
        ("", Ending.PARAGRAPH, None),
        ("Two.", Ending.SENTENCE, None),
        ("Three!", Ending.SENTENCE, None),
        ("Four", Ending.CUT, None),
    ]


def test_a_flushed_sentence_ends_as_one():
    assert [ending for _, ending, _ in pauses("Hello.", None, "It is 5 p.m.", None, "And")] == [
        Ending.SENTENCE,
        Ending.SENTENCE,
        Ending.CUT,
    ]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("<spell>Ab-12@c</spell>.", "A, B, one, two, at, C."),
        ('<say-as interpret-as="characters">SQL</say-as>', "S, Q, L"),
        ('<say-as interpret-as="digits">2024</say-as>', "two zero two four"),
        ('<say-as interpret-as="telephone">+1 55</say-as>', "plus one, five five"),
        ('code <say-as interpret-as="cardinal">2024</say-as>', "code two thousand twenty-four"),
        ('<say-as interpret-as="ordinal">3</say-as>', "third"),
        ('<say-as interpret-as="date" format="dmy">3/4/2025</say-as>', "April third, twenty twenty-five"),
        ('<say-as interpret-as="date">soon</say-as>', "soon"),
        ('<say-as interpret-as="currency">$5</say-as>', "five dollars"),
        ('<sub alias="the Web, v2">WWW</sub>', "the Web, v two"),
        ('<phoneme alphabet="ipa" ph="pɪ.ˈkɑːn">pecan</phoneme>\'s', "[[pɪˈkɑːnz]]"),
        ('<phoneme alphabet="x-sampa" ph="pI">pecan</phoneme>', "pecan"),
        ("<<n|ˈ|aɪ|k|i>> or [[ /ˈnaɪk/ ]]", "[[nˈaɪki]] or [[ˈnaɪk]]"),
        ("<spell>never closed", "never closed"),
    ],
)
def test_tags_that_say_how_to_read(written, spoken):
    assert segments(*written, needs=TAKES_IPA) == [spoken]


def test_a_model_without_ipa_gets_the_word_or_the_nearest_letters():
    assert segments('<phoneme ph="pɪˈkɑːn">pecan</phoneme> [[həlˈoʊ]]') == ["pecan helou"]


def test_spelling_in_another_language_adds_no_english():
    assert segments("<spell>A12</spell>", language="de") == ["A, 1, 2"]


def test_a_flush_inside_a_break_does_not_speak_it():
    assert [each.break_s for each in read_all('Hi <break time="1.', None, '5s"/>')] == [None, 1.5]


LEXICON = {
    "Nike": "/ˈnaɪki/",
    "SQL": "sequel",
    "SQL Server": "M S sequel",
    "polish": "paulish",
    "Polish": "pohlish",
}
LEXICON |= {"C++": "see plus plus", "重庆": "崇庆", "US": "States", "Q3": "the third quarter"}


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("**Nike**, NIKE and Nike's", "[[ˈnaɪki]], [[ˈnaɪki]] and [[ˈnaɪkiz]]"),
        ("SQL or SQL\xa0 Server", "sequel or M S sequel"),
        ("Polish polish POLISH", "pohlish paulish pohlish"),
        ("C++ in Q3", "see plus plus in the third quarter"),
        ("MySQL, SQLite and us", "MySQL, SQLite and us"),
    ],
)
def test_lexicon(written, spoken):
    assert segments(written, lexicon=LEXICON, needs=TAKES_IPA, split="sentence") == [spoken]


def test_the_lexicon_respells_in_any_language_and_keeps_ipa_from_a_model_without_it():
    assert segments("我在重庆用SQL。Nike", lexicon=LEXICON, language="") == ["我在崇庆用sequel。", "Nike"]


@pytest.mark.parametrize(
    ("own", "stated", "spoken"),
    [
        ("", "de", "It is fünfundzwanzig"),
        ("", "EN-us", "It is twenty-five"),
        ("de", "", "It is fünfundzwanzig"),
        ("de", "auto", "It is fünfundzwanzig"),
    ],
)
def test_a_stated_language_is_obeyed(own, stated, spoken):
    reading = Reader(Capabilities(300, language=own), language=stated)
    reading.push("It is 25")
    reading.flush()
    assert reading.pop().text == spoken
