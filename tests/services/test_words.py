import itertools
import random

import numpy as np
import pytest

from legato.audio.silence import SilenceMeter
from legato.contract.capabilities import Capabilities
from legato.contract.talker import TextTiming
from legato.deploy.plan import Pauses
from legato.text.segment import Ending, Segment, SourceWord
from legato_gateway.session.pauses import added_silence_s
from legato_gateway.session.words import WordClock

RATE = 8000


def sound(*stretches):
    """Silence and tone by turns, in seconds."""
    levels = itertools.cycle([0, 8000])
    parts = [np.full(round(s * RATE), level, "<i2") for s, level in zip(stretches, levels, strict=False)]
    return np.concatenate(parts).tobytes()


def plain(text):
    words, at = [], 0
    for word in text.split():
        words.append(SourceWord(word, at, at + len(word), at, at + len(word)))
        at += len(word) + 1
    return Segment(text, tuple(words))


def run(clock, pcm, chunk_s):
    """Each word, with the stretch of audio that it came before."""
    size, heard = 2 * round(chunk_s * RATE), []
    for at in range(0, len(pcm), size):
        for word in clock.advance(pcm[at : at + size], len(pcm) / 2 / RATE):
            heard.append((word, at / 2 / RATE, (at + size) / 2 / RATE))
    return heard


def test_a_word_spans_the_timings_of_its_whole_reading():
    words = (SourceWord("Pay", 10, 13, 0, 3), SourceWord("$4", 14, 16, 4, 16))
    clock = WordClock(Segment("Pay four dollars", words), 5.0, RATE)
    clock.set_timings([TextTiming(0, 3, 2, 20), TextTiming(4, 8, 25, 50), TextTiming(9, 16, 50, 90)], 0.01)
    heard = run(clock, sound(0, 1), 0.1)
    assert [(w.text, w.start_s, w.end_s, w.text_start, w.estimated, at) for w, at, _ in heard] == [
        ("Pay", 5.02, 5.2, 10, False, 0.0),
        ("$4", 5.25, 5.9, 14, False, 0.2),
    ]


@pytest.mark.parametrize("chunk_s", [0.05, 0.3, 10])
def test_an_estimate_starts_with_the_sound_and_after_the_pause_at_a_comma(chunk_s):
    clock = WordClock(plain("Well, that went very nicely indeed"), 0.0, RATE)
    words = [word for word, *_ in run(clock, sound(0.2, 0.4, 0.4, 1.6), chunk_s)]
    assert [word.start_s for word in words[:2]] == [0.2, 1.0]
    assert len(words) == 6
    assert all(word.estimated for word in words)


@pytest.mark.parametrize("seed", range(40))
def test_estimates_come_once_in_order_and_before_their_audio(seed):
    dice = random.Random(seed)
    segment = plain(
        " ".join(dice.choices(["a", "word,", "longer", "好", "12", "end."], k=dice.randint(1, 30)))
    )
    pcm = sound(*(dice.uniform(0.01, 0.8) for _ in range(dice.randint(2, 9))))
    clock = WordClock(segment, 0.0, RATE)
    heard = run(clock, pcm, dice.choice([0.04, 0.2, 1.0]))
    assert all(began - 0.001 <= word.start_s <= ended + 0.001 for word, began, ended in heard)
    words = [word for word, *_ in heard] + list(clock.finish())
    assert [word.text for word in words] == segment.text.split()
    assert all(a.start_s <= a.end_s <= b.start_s for a, b in itertools.pairwise(words))


@pytest.mark.parametrize("size", [2, 334, 100_000])
def test_silence_is_found_whatever_the_chunks(size):
    pcm, meter = sound(0.05, 0.2, 0.05, 0.2, 0.3, 0.1, 0.25), SilenceMeter(RATE)
    pauses = [pause for at in range(0, len(pcm), size) for pause in meter.feed(pcm[at : at + size])]
    assert [(pause.start_s, pause.end_s) for pause in pauses] == [(0, 0.05), (0.5, 0.8)]
    assert meter.trailing_s == 0.25


@pytest.mark.parametrize(
    ("segment", "settings", "expected_s"),
    [
        (Segment("A."), {}, 0.3),
        (Segment("A."), {"last": True}, 0),
        (Segment("A."), {"speed": 2}, 0.1),
        (Segment("A."), {"model": Capabilities(100, segment_gap_s=0.2)}, 0.1),
        (Segment("A."), {"model": Capabilities(100, segment_gap_s=0.2), "pauses": Pauses(sentence_s=0)}, 0),
        (Segment("A,", ending=Ending.CUT), {}, 0),
        (Segment("A.", ending=Ending.PARAGRAPH), {}, 0.7),
        (Segment("A.", ending=Ending.PARAGRAPH), {"pauses": Pauses(paragraph_s=2)}, 1.9),
        (Segment("A", ending=Ending.CUT, break_s=1), {"last": True, "speed": 2}, 0.9),
    ],
)
def test_a_pause_counts_the_silence_that_the_model_made(segment, settings, expected_s):
    defaults = {"pauses": Pauses(), "model": Capabilities(100), "speed": 1, "last": False}
    assert added_silence_s(segment, 0.1, **defaults | settings) == pytest.approx(expected_s)
