"""What a listener gets from real voices: level, leading silence, speed and word times."""

from dataclasses import replace

import numpy as np
import pytest

from legato.audio.silence import LeadTrimmer, SilenceMeter
from legato.bench import SENTENCES
from legato.contract.frames import Frames
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from tests.support.piper import SPEAKERS, decibels, decode, load_stages, talk, unlevelled

RATE, FRAME = 22_050, 256
LIST = "First, take the map; then, find 21 shops, six farms, and a harbour."


def level_db(audio):
    return 20 * np.log10(np.std(audio))


def say(stages, text, **request):
    return decode(stages.decoder, talk(stages.talker, TalkRequest(text, **{"seed": 1, **request}))[0])


def timed(talker, prompt):
    """The frames, and the timings, which come once and with the first of them."""
    slot, steps = talker.open(prompt), []
    while not (steps and steps[-1].finish):
        steps += talker.step([(slot, 50)])
    (first,) = (step for step in steps if step.timings)
    assert first is next(step for step in steps if len(step.frames))
    return Frames.join([step.frames for step in steps]), first.timings


@pytest.mark.parametrize("stages", ["medium", "john"], indirect=True)
def test_a_typical_sentence_peaks_near_full_scale_as_with_piper_tts(stages):
    spoken = [talk(stages.talker, TalkRequest(text, seed=1))[0] for text in SENTENCES[:6]]
    peaks = [abs(unlevelled(stages, frames)).max() * frames.latents[0, -1] for frames in spoken]
    assert abs(np.mean(20 * np.log10(peaks))) < 1.5


def test_peaks_are_bent_and_the_rest_is_only_scaled(medium):
    frames, _ = talk(medium.talker, TalkRequest(LIST, seed=1))
    plain, (gain,) = unlevelled(medium, frames), set(frames.latents[:, -1])
    assert 1.5 < gain < 2.1
    frames.latents[:, -1] = 4
    audio, below = decode(medium.decoder, frames), abs(4 * plain) < 0.88
    assert abs(4 * plain).max() > 1.5
    assert abs(audio).max() < 0.991
    assert decibels(4 * plain[below], audio[below]) > 120


def test_a_file_that_sets_gain_gets_the_models_own_level_times_that(tiny, tiny_voice, monkeypatch):
    plain = unlevelled(tiny, talk(tiny.talker, TalkRequest(LIST, seed=1))[0])
    monkeypatch.delattr("legato.models.piper.calibration.Calibrator._measure")  # nobody waits for it
    assert decibels(np.tanh(3 * np.arctanh(plain)), say(load_stages(tiny_voice, gain=3), LIST)) > 70


def test_each_speaker_has_its_own_gain_whoever_spoke_before(tiny_voice, monkeypatch):
    monkeypatch.setattr("legato.models.piper.calibration.MAX_GAIN", 1000)  # random weights are faint

    def gains(talker, names):
        return {name: talker.prompt(TalkRequest("Hi.", 1, Voice(name))).gain for name in names}

    forwards = gains(load_stages(tiny_voice).talker, SPEAKERS)
    assert forwards == gains(load_stages(tiny_voice).talker, reversed(SPEAKERS))
    assert len(set(forwards.values())) > 1


@pytest.mark.parametrize(("text", "least_ms"), [("Fine, thanks.", 0), ("Hello there.", 10), ("Take it.", 30)])
def test_leading_silence_goes_and_a_soft_onset_stays(john, text, least_ms):
    whole, trimmer = say(john, text, seed=2), LeadTrimmer(RATE)
    trimmer.feed((whole * 32767).astype("<i2").tobytes(), last=True)
    cut = trimmer.trimmed
    assert least_ms <= 1000 * cut / RATE < least_ms + 15
    assert not cut or level_db(whole[: cut + RATE // 100]) < -50


def test_fast_speech_keeps_every_stretch_of_the_usual_latents(medium):
    usual, fast = (talk(medium.talker, TalkRequest(LIST, 1, speed=speed))[0].latents for speed in (1, 2))
    assert decibels(usual[::2], fast) > 80


@pytest.mark.parametrize("speed", [0.7, 1, 2])
@pytest.mark.parametrize("stages", ["medium", "john"], indirect=True)
def test_a_word_after_a_pause_starts_with_its_sound(stages, speed):
    frames, timings = timed(stages.talker, stages.talker.prompt(TalkRequest(LIST, seed=1, speed=speed)))
    assert [LIST[timing.text_start : timing.text_end] for timing in timings] == LIST.split()
    edges = [edge for timing in timings for edge in (timing.start_frame, timing.end_frame)]
    assert edges == sorted(edges)
    assert edges[-1] <= len(frames)
    pauses = SilenceMeter(RATE).feed((decode(stages.decoder, frames) * 32767).astype("<i2").tobytes())
    assert pauses
    for pause in pauses:
        assert min(abs(timing.start_frame * FRAME / RATE - pause.end_s) for timing in timings) < 0.08


@pytest.mark.parametrize("speed", [0.7, 1, 1.6])
def test_a_resumed_segment_has_the_same_times(john, speed):
    request = TalkRequest(LIST, seed=1, speed=speed)
    whole, timings = timed(john.talker, john.talker.prompt(request))
    rest, resumed = timed(john.talker, john.talker.prompt(replace(request, resume=whole[:70])))
    assert resumed == timings
    assert decibels(whole.latents[70:], rest.latents) > 80
