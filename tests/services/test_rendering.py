"""Pauses and word times, on the fake model, whose audio is never silent."""

import time

import numpy as np
import pytest
from pytest import approx

from tests.support.tap import once

RATE = 24_000
TEXT = "It costs $4.75 today. That is all there is to say about it."


def silences_s(pcm):
    quiet = np.concatenate([[False], np.frombuffer(pcm, "<i2") == 0, [False]])
    lengths = np.diff(np.flatnonzero(np.diff(quiet)))[::2]
    return [round(length / RATE, 2) for length in lengths if length > RATE // 20]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("One is here. Two is here.", {}, [0.4]),
        ("One is here. Two is here.\n\n", {}, [0.4]),
        ("One is here.\n\nTwo is here.", {}, [0.8]),
        ("One is here. Two is here.", {"speed": 2}, [0.2]),
        ('One is here. <break time="150ms"/> Two is here.', {}, [0.15]),
        ('<break time="1s"/>One is here.', {}, [1.0]),
        ("Well now my dear old friend, one is here.", {}, []),
    ],
)
def test_a_pause_follows_its_sentence_and_not_the_stream(fake, text, options, expected):
    assert silences_s(fake.client.synthesize(text, **options).read()) == approx(expected, abs=0.03)


def test_pauses_do_not_depend_on_when_the_text_comes(fake):
    pieces = ["One is here. ", '<break time="150ms"/>', " Two is here. ", "\n\n", "Three is here. "]
    with fake.client.live(seed=1, startup_buffer_s=60) as live:
        for piece in pieces:
            live.push(piece)
            time.sleep(0.15)
        live.end()
        assert b"".join(chunk.pcm for chunk in live) == fake.client.synthesize("".join(pieces), seed=1).read()


def test_a_flush_gets_its_pause_and_the_next_turn_opens_with_none(fake):
    with fake.client.live() as live:
        for text in ("Hi.", "\n\nYo."):
            live.push(text)
            live.flush()
            pcm = b"".join(chunk.pcm for chunk in live.until_flushed())
            assert silences_s(pcm) == [0.4] and any(pcm[:100])
            time.sleep(len(pcm) / 2 / RATE + 0.1)


@pytest.mark.parametrize("speed", [1, 2])
@pytest.mark.parametrize("lost", [None, "talker", "code2wav"])
def test_word_times_hold_under_speed_pauses_and_failover(fake, speed, lost):
    cut = once(
        lambda r: r.spoken.frame_offset > 20 if lost == "talker" else r.decoded.sample_offset > 15 * 960
    )
    if lost:
        getattr(fake, f"{lost}_tap").on_response = cut
    audio = fake.client.synthesize(TEXT, speed=speed, word_timestamps=True, extra_params={"timed": True})
    samples = np.frombuffer(audio.read(), "<i2")
    words = audio.words
    assert cut.fired == bool(lost)
    assert [word.text.strip(".") for word in words] == TEXT.replace(". ", " ").strip(".").split()
    assert all(TEXT[word.text_start : word.text_end] == word.text and not word.estimated for word in words)
    pause_ends_s = (np.flatnonzero(samples[: -RATE // 4] == 0)[-1] + 1) / RATE
    assert words[4].start_s == approx(pause_ends_s, abs=0.005)
    assert words[-1].end_s == approx(len(samples) / RATE, abs=0.05)


def test_words_after_an_interrupt_count_all_the_text_and_only_the_audio_that_was_sent(fake):
    with fake.client.live(word_timestamps=True) as live:
        live.push(f"{TEXT} " * 50)
        live.interrupt()
        live.push("Fresh start.")
        live.end()
        fresh_s = sum(len(chunk.pcm) for chunk in live) / 2 / RATE
    first, last = live.words[-2:]
    assert (first.text, first.text_start, first.estimated) == ("Fresh", 50 * (len(TEXT) + 1), True)
    assert last.end_s - first.start_s == approx(fresh_s, abs=0.01)


def test_the_talker_is_told_the_language_and_whether_the_text_is_verbatim(fake):
    fake.client.synthesize("Hallo.", language="German", verbatim=True).read()
    assert [(sent.language, sent.verbatim) for sent in fake.talker_tap.sent("talk")] == [("de", True)]
