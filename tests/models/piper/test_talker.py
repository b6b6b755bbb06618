from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Voice
from legato.cpu.cores import Cores
from legato.cpu.kernels.processor import host
from legato.errors import ConfigurationError, InvalidRequestError, NotFoundError
from legato.models.common.espeak import MAX_PHONEMES
from legato.models.piper.talker import PiperTalker
from legato.models.piper.voice import find_voice
from tests.support import talking
from tests.support.piper import SPEAKERS, decibels, decode, talk

REQUEST = TalkRequest("The old bridge across the river will be repaired before winter.", seed=3)


def latents(stages, request=REQUEST, frames_a_step=50):
    return talk(stages.talker, request, frames_a_step)[0].latents


def test_the_size_of_a_step_changes_nothing(medium):
    expected = latents(medium, frames_a_step=10_000)
    for size in (1, 37, len(expected) - 60):
        assert np.array_equal(expected, latents(medium, frames_a_step=size))


def test_the_number_of_cores_changes_nothing(tiny, tiny_voice):
    for count in (1, 4):
        talker = PiperTalker(find_voice(str(tiny_voice)), {}, Cores(count), host())
        assert np.array_equal(latents(tiny), talk(talker, REQUEST)[0].latents)


def test_the_first_frames_come_before_the_rest_are_made(tiny):
    slot = tiny.talker.open(tiny.talker.prompt(REQUEST))
    (spoken,) = tiny.talker.step([(slot, 10_000)])
    assert 9 + tiny.decoder.spec.lookahead <= len(spoken.frames) < 30
    assert spoken.finish is None


def test_a_long_text_is_encoded_over_several_steps(tiny):
    slot = tiny.talker.open(tiny.talker.prompt(replace(REQUEST, text=REQUEST.text * 12)))
    (spoken,) = tiny.talker.step([(slot, 20)])
    assert (len(spoken.frames), spoken.finish) == (0, None)


def test_a_batch_gives_each_row_its_solo_frames(tiny):
    requests = [replace(REQUEST, seed=seed, voice=Voice(name)) for seed, name in enumerate(SPEAKERS)]
    together = talking.talk(tiny.talker, requests, stagger=30, sits_out=lambda row, step: step % 4 == row)
    for request, (frames, _) in zip(requests, together, strict=True):
        assert decibels(latents(tiny, request), frames.latents) > 100


def test_the_seed_matters_only_with_noise(tiny):
    assert not np.allclose(latents(tiny)[:20], latents(tiny, replace(REQUEST, seed=2**63 - 1))[:20])
    quiet = replace(REQUEST, params={"noise_scale": 0, "noise_w": 0})
    assert np.array_equal(latents(tiny, quiet), latents(tiny, replace(quiet, seed=4)))


@pytest.mark.parametrize("stages", ["tiny", "medium"], indirect=True)
def test_another_replica_resumes_where_one_stopped(stages):
    whole, _ = talk(stages.talker, REQUEST)
    for made in (1, 33, 100, len(whole) - 1):
        rest, finish = talk(stages.talker, replace(REQUEST, resume=whole[:made]))
        assert finish is Finish.STOPPED
        assert decibels(whole.latents[made:], rest.latents) > 80
    rest, finish = talk(stages.talker, replace(REQUEST, resume=whole))
    assert (len(rest), finish) == (0, Finish.STOPPED)


def test_a_cap_cuts_the_frames_and_says_so(tiny):
    whole, _ = talk(tiny.talker, REQUEST)
    for cap, expected in ((1, Finish.CAPPED), (len(whole) - 1, Finish.CAPPED), (len(whole), Finish.STOPPED)):
        frames, finish = talk(tiny.talker, replace(REQUEST, max_frames=cap))
        assert finish is expected
        assert decibels(whole.latents[:cap], frames.latents) > 100
    rest, finish = talk(tiny.talker, replace(REQUEST, max_frames=40, resume=whole[:30]))
    assert (len(rest), finish) == (10, Finish.CAPPED)


@pytest.mark.parametrize("speed", [0.25, 0.8, 1.5, 4])
def test_speed_scales_the_length_exactly(tiny, speed):
    assert len(latents(tiny, replace(REQUEST, speed=speed))) == pytest.approx(
        len(latents(tiny)) / speed, abs=1
    )


@pytest.mark.parametrize("text", ["", "...", " - ", "\0"])
def test_text_with_no_phonemes_is_a_brief_silence(tiny, text):
    frames, finish = talk(tiny.talker, replace(REQUEST, text=text), frames_a_step=7)
    audio = decode(tiny.decoder, frames)
    assert finish is Finish.STOPPED
    assert 0.1 < len(audio) / tiny.decoder.spec.sample_rate < 0.5
    assert not audio.any()


def passages(stages, text):
    return [
        passage.ids.tolist()
        for passage in stages.talker.prompt(replace(REQUEST, text=text)).delivery.passages
    ]


def test_several_sentences_are_one_run(tiny):
    (first,), (second,), (both,) = (passages(tiny, text) for text in ("I see.", "Go on!", "I see. Go on!"))
    space, pad = 3, 0
    assert both == [*first[:-1], space, pad, *second[2:]]


def test_a_lone_word_is_exclaimed_unless_the_text_is_verbatim(tiny):
    assert passages(tiny, "No.") == passages(tiny, "No!") != passages(tiny, "No?")
    assert passages(tiny, "Not now.") != passages(tiny, "Not now!")
    (verbatim,) = tiny.talker.prompt(replace(REQUEST, text="No.", verbatim=True)).delivery.passages
    assert [verbatim.ids.tolist()] != passages(tiny, "No!")


def test_very_many_phonemes_are_encoded_in_bounded_passages(tiny):
    parts = passages(tiny, "seven " * 200)
    (one,) = passages(tiny, "seven")
    assert len(parts) > 1
    assert max(map(len, parts)) <= 2 * MAX_PHONEMES + 3
    assert sum(ids.count(one[2]) for ids in parts) == 200
    assert len(latents(tiny, replace(REQUEST, text="seven " * 200), 1000)) >= sum(map(len, parts))


def test_threads_may_phonemise_at_once(tiny):
    texts = [f"Number {number} is next, I think." for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda text: passages(tiny, text), texts)) == [passages(tiny, t) for t in texts]


def test_speakers_are_built_in_voices(tiny, medium):
    assert tiny.talker.capabilities.voices == tuple(SPEAKERS)
    assert medium.talker.capabilities.voices == ("en_US-ljspeech-medium",)
    assert np.array_equal(latents(tiny), latents(tiny, replace(REQUEST, voice=Voice("ada"))))
    with pytest.raises(NotFoundError, match="no voice 'dee'"):
        tiny.talker.prompt(replace(REQUEST, voice=Voice("dee")))


@pytest.mark.parametrize("value", [-0.1, 2.5, float("nan"), "0.5", True, None])
def test_bad_noise_is_refused_by_name(tiny, tiny_voice, value):
    with pytest.raises(InvalidRequestError, match="noise_w must be a number from 0 to 2"):
        tiny.talker.prompt(replace(REQUEST, params={"noise_w": value}))
    with pytest.raises(ConfigurationError, match="noise_scale must be"):
        PiperTalker(find_voice(str(tiny_voice)), {"noise_scale": value}, Cores(1), host())


def test_options_set_the_noise_and_a_request_overrides_them(tiny_voice):
    talker = PiperTalker(find_voice(str(tiny_voice)), {"noise_scale": 0.1, "noise_w": 0.2}, Cores(1), host())
    prompt = talker.prompt(replace(REQUEST, params={"noise_w": 0.3}))
    assert (prompt.delivery.noise_scale, prompt.delivery.noise_w) == (0.1, 0.3)
