import random
from dataclasses import replace

import pytest
from onnxruntime import InferenceSession
from piper import PhonemeType, PiperVoice

from legato.bench import SENTENCES
from legato.models.common import espeak
from legato.models.piper.phonemes import load_phonemiser
from legato.models.piper.voice import find_voice

SCRAPS = [
    *("look", "Dr", "a", "I", "the", "7", "3.5", "U.S", "[[nˈaɪki]]", "你好", "привет", "é", "😀"),
    *".,;:!?-'\"()[]<>&…。\n\x00\x01\u200b",
    *("..", "...", " ", " ", " ", "\x0150S"),
]


@pytest.fixture(scope="module")
def config():
    return find_voice("en_US-ljspeech-medium").config


def ids(phonemiser, text):
    return [passage.ids.tolist() for passage in phonemiser.passages(text)]


def words(text, voice="en-us"):
    readings = espeak.read(voice, text)
    return [(text[word.text], one.phonemes[word.phonemes].strip()) for one in readings for word in one.words]


@pytest.mark.parametrize(
    "changes", [{}, {"vowel_clusters": {("a", "ɪ"), ("o", "ʊ")}}, {"phoneme_type": PhonemeType.TEXT}]
)
def test_a_sentence_has_the_ids_that_piper_gives_it(config, changes):
    config = replace(config, phoneme_id_map={**config.phoneme_id_map, "aɪ": [200], "oʊ": [201]}, **changes)
    ours, theirs = load_phonemiser(config), PiperVoice(None, config)
    for text in SENTENCES:
        assert ids(ours, text) == [theirs.phonemes_to_ids(*theirs.phonemize(text))]


@pytest.mark.parametrize(
    ("changes", "text"), [({"espeak_voice": "ar"}, "مرحبا"), ({"phoneme_type": PhonemeType.HEBREW}, "שלום")]
)
def test_a_network_that_adds_vowels_keeps_to_the_cpu_quota(config, monkeypatch, changes, text):
    config, threads, run = replace(config, **changes), set(), InferenceSession.run
    theirs = PiperVoice(None, config)
    expected = [theirs.phonemes_to_ids(*theirs.phonemize(text))]

    def counted(session, *arguments):
        threads.add(session.get_session_options().intra_op_num_threads)
        return run(session, *arguments)

    monkeypatch.setattr(InferenceSession, "run", counted)
    monkeypatch.setattr("legato.models.common.onnx_graph.usable_cores", lambda: 6)
    assert ids(load_phonemiser(config), text) == expected
    assert threads == {3}


@pytest.mark.parametrize("voice", ["en-us", "de", "cmn"])
def test_no_text_reaches_the_next(config, voice):
    phonemiser, other = (load_phonemiser(replace(config, espeak_voice=name)) for name in (voice, "fr"))
    draw = random.Random(0)
    texts = ["Let me look..", "Hello."]
    texts += ["".join(draw.choices(SCRAPS, k=draw.randint(1, 6))) for _ in range(150)]
    alone = {}
    for text in texts:
        phonemiser.passages("A plain text")
        alone[text] = ids(phonemiser, text)
    for first, second in [texts[:2], *(draw.sample(texts, 2) for _ in range(400))]:
        draw.choice([phonemiser, other]).passages(first)
        assert ids(phonemiser, second) == alone[second], (first, second)


def test_words_keep_their_order_and_lie_in_the_text(config):
    phonemiser, draw = load_phonemiser(config), random.Random(1)
    for _ in range(500):
        text = "".join(draw.choices(SCRAPS, k=draw.randint(1, 20)))
        for passage in phonemiser.passages(text):
            for part, size in (("text", len(text)), ("phonemes", len(passage.ids))):
                spans = [getattr(word, part) for word in passage.words]
                edges = [0, *(edge for span in spans for edge in (span.start, span.stop)), size]
                assert edges == sorted(edges), text


def test_words_that_espeak_joins_or_splits_get_their_own_sounds():
    assert words("One of the 21 cats, for a while") == [
        ("One", "wˈʌn"),
        ("of", "ʌv"),
        ("the", "ðə"),
        ("21", "twˈɛnti wˈʌn"),
        ("cats,", "kˈæts,"),
        ("for", "fɚɹ"),
        ("a", "ə"),
        ("while", "wˈaɪl"),
    ]
    assert [word for word, sounds in words("你好，世界", "cmn") if sounds] == [*"你好世界"]


@pytest.mark.parametrize(
    ("unit", "count", "sound"), [("ba", 200, "b"), ("w", 400, "d"), ("777777 ", 57, "v")]
)
def test_a_long_word_or_clause_is_read_to_its_end(unit, count, sound):
    def heard(text):
        return sum(sounds.count(sound) for _, sounds in words(text))

    assert heard(unit * count) == count * heard(unit) > 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Buy a [[ˈnaɪki]] shoe.", "bˈaɪ ɐ ˈnaɪki ʃˈuː."),
        ("[[ʃː]], is it [[ˈkeɪt]]'s?", "ʃː, ɪz ɪt ˈkeɪts?"),
        ("Stop. [[ˈa]] [[ˈbe]]!", "stˈɑːp. ˈa ˈbe!"),
    ],
)
def test_ipa_is_spoken_as_written_and_its_neighbours_as_usual(text, expected):
    assert [reading.phonemes for reading in espeak.read("en-us", text)] == [expected]
