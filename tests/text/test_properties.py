"""What holds for any text. The texts are random runs of everything that the reader treats specially."""

import itertools
import random
import re

import pytest

from legato.contract.text import Enclosure, TextNeeds
from legato.text.length import weight
from tests.support.texts import CHAT_REPLY, OSEI, read_all, reader

SPECIAL = r"""
。 你好， 」 … -- – — - + = / * ** _ ` ``` ~ ^ # | > < ( ) [ ] { } \ & $ $$ % ' " ’ : ; , . .. ! ? 😊 ✅ ❌
⭐ ❤️ 0 1 2 12 007 415 000 2025 730418 1. 2. a. b) ii. 1/2 ½ ² ٣ Ⅳ II I 3.5 1,000 8:30 am PM kg m x
St. Elm Dr Jan Mon code is call the of CA USD € Москва π Shh e.g. U.S. www. ?q=1 @ .com &amp; &#x27;
[1] [^a] 【1†a】 ](u) [[ ]] ə << >> <think> </think> <thi nk> <!-- --> <b> </b> <p> <li> <td> <br>
<break/> [pause] <spell> </spell> <|end|> <sub </sub> alias="x" <phoneme ph="ə" </phoneme> <say-as
interpret-as="date" </say-as> \( \) \frac{1}{x} \pi \sqrt[ [breath] <strong> </strong> {ni3} XUAN4
speaker_1: speaker_2: Nike SQL 's <style> </style> <script> [TOOL_CALLS] [THINK] tag a and [sighs] *laughs*
(pause) --- title: That.Your ۔ 12,50 14:30 14h30 Uhr Mai 3.º 2e km/h °C 第2 元 120/80 11-3 IT WAS
"""
PARTS = [
    *OSEI.split(),
    *CHAT_REPLY.split(" "),
    *[" "] * 150,
    *["\n", "\r\n", "\r", "\n\n", "\t", " " * 40, "." * 40, "\xa0", "\u202f", "-\n", "\\n", "\\u00e9"],
    *[
        "\ud83d",
        "\0",
        "\ue000",
        "\ue200",
        "\ue201",
        "\x1b[0m",
        "\u200d",
        "\u0301",
        "https://a.org/" + "x" * 90,
    ],
    *SPECIAL.split(),
]
OWN_MARKUP = TextNeeds(
    tags=("[breath]", "<strong>", "</strong>"),
    pronunciations=(r"\{[a-z]+\d\}", r"[A-Z]+[1-5]"),
    speakers=("speaker_1:", "speaker_2:"),
    descriptions=(Enclosure("(", ")"),),
    keeps_punctuation=True,
    min_chars=20,
)
LANGUAGES = ["", "de", "es", "fr", "it", "pt", "nl", "pl", "ru", "zh"]
SEEDS = range(8)
TEXTS_PER_SEED = TEXTS_PER_LANGUAGE = 30


def random_settings(rng):
    return {
        "max_chars": rng.choice([60, 100, 300]),
        "split": rng.choice(["auto", "sentence", "clause", "none"]),
        "verbatim": rng.random() < 0.15,
        "language": rng.choice(["en"] * 5 + LANGUAGES),
        "needs": rng.choice([TextNeeds(ipa=True), TextNeeds(), OWN_MARKUP]),
        "lexicon": {"Nike": "/ˈnaɪki/", "SQL": "sequel", "the guide": "it"},
    }


def cases(seed):
    rng = random.Random(seed)
    for _ in range(TEXTS_PER_SEED):
        passages = ["".join(rng.choices(PARTS, k=rng.randint(1, 50))) for _ in range(rng.choice([1, 1, 3]))]
        yield rng, passages, random_settings(rng)


def pushed(passages, cut):
    return [push for passage in passages for push in (*cut(passage), None)]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_way_of_pushing_gives_the_same_valid_segments(seed):
    for rng, passages, settings in cases(seed):

        def in_pieces(text, rng=rng):
            cuts = sorted([0, len(text), *rng.choices(range(len(text)), k=6)])
            return [text[start:end] for start, end in itertools.pairwise(cuts)]

        whole = read_all(*pushed(passages, lambda text: [text]), **settings)
        assert read_all(*pushed(passages, list), **settings) == whole, (passages, settings)
        assert read_all(*pushed(passages, in_pieces), **settings) == whole, (passages, settings)
        assert_segments_fit_and_hold_the_clients_words_in_order(whole, "".join(passages), settings)


def assert_segments_fit_and_hold_the_clients_words_in_order(found, text, settings):
    reached = 0
    for segment in found:
        assert not re.search("[\0-\x1f\ud800-\uf8ff]", segment.text), (text, settings)
        described = settings["needs"].descriptions and segment.text.startswith("(")
        assert described or weight(segment.text) <= settings["max_chars"], (text, settings)
        spoken = 0
        for word in segment.words:
            assert reached <= word.start < word.end and word.text == text[word.start : word.end]
            assert spoken <= word.spoken_start <= word.spoken_end <= len(segment.text)
            reached, spoken = word.end, word.spoken_start


@pytest.mark.parametrize("language", ["en", *LANGUAGES])
def test_the_words_cover_the_text_but_for_spaces_tags_and_hidden_blocks(language):
    rng = random.Random(language)
    # Without brackets and backticks, nothing else can open a tag or make one a mention.
    visible = [
        part for part in PARTS if not re.search(r"<|\[[A-Z]|pause|breath|`|~|---|speaker|\ue200", part)
    ]
    unseen = ["<b>x</b>", "<br>", "<think>Hm, so.</think>", "<!--a note-->", "<style>p{}</style>", "<|end|>"]
    for _ in range(TEXTS_PER_LANGUAGE):
        parts = [rng.choice(unseen if rng.random() < 0.1 else visible) for _ in range(rng.randint(1, 50))]
        passages = ["Go; " + "".join(f"; {part};" if part in unseen else part for part in parts)] * 2
        settings = random_settings(rng) | {"language": language, "verbatim": False}
        words = [
            word
            for each in read_all(*pushed(passages, lambda text: [text]), **settings)
            for word in each.words
        ]
        expected = re.sub(r"<think>.*?</think>|<style>.*?</style>|<[^>]*>|\s", "", "".join(passages))
        assert "".join(word.text for word in words) == expected, (passages, settings)


@pytest.mark.parametrize("language", ["en", *LANGUAGES])
def test_no_text_mutes_a_later_utterance(language):
    """After an interruption, or a silence. Only reasoning outlasts a silence, and then it is reported."""
    rng = random.Random(language)
    for _ in range(TEXTS_PER_LANGUAGE):
        text, interrupts = "".join(rng.choices(PARTS, k=rng.randint(1, 30))), rng.random() < 0.5
        reading = reader(**random_settings(rng) | {"language": language})
        reading.push(text)
        reading.flush()
        list(iter(reading.pop, None))
        reading.discard() if interrupts else reading.close_markup()
        reading.push("Zork it is.")
        reading.flush()
        if not any("Zork" in segment.text for segment in list(iter(reading.pop, None))):
            assert not interrupts and re.search(r"<think>|\[T", text), text
            assert reading.dropped_chars > len("Zork it is.")


@pytest.mark.parametrize("seed", SEEDS)
def test_no_word_is_dropped_outside_markup(seed):
    """Made-up words, which no rule reads otherwise, lie among things that open no markup."""
    rng = random.Random(seed)
    harmless = [part for part in PARTS if not re.search(r"<|\[|\]|\\|`|\ue200|://|www", part)]
    for _ in range(TEXTS_PER_SEED):
        words = [f"zork{''.join(rng.choices('aeiou', k=4))}" for _ in range(rng.randint(1, 20))]
        text = "Go " + "".join(f"{''.join(rng.choices(harmless, k=3))} {word} " for word in words)
        settings = random_settings(rng)
        found = read_all(text, **settings)
        assert re.findall("zork[aeiou]{4}", " ".join(segment.text for segment in found)) == words, text
        timed = [
            (word.text, segment.text[word.spoken_start : word.spoken_end])
            for segment in found
            for word in segment.words
            if word.text.startswith("zork")
        ]
        assert [written[:8] for written, _ in timed] == words, (text, settings)
        assert all(written[:8] in said for written, said in timed), (text, settings)


@pytest.mark.parametrize("seed", SEEDS)
def test_any_unicode_is_read(seed):
    rng = random.Random(seed)
    for _ in range(TEXTS_PER_SEED):
        planes = rng.choices([0x80, 0x800, 0x3400, 0x10000, 0x20000], k=rng.randint(1, 60))
        text = "".join(chr(rng.randrange(plane)) for plane in planes)
        settings = random_settings(rng)
        assert_segments_fit_and_hold_the_clients_words_in_order(read_all(text, **settings), text, settings)
