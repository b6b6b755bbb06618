"""Kokoro's talker and decoder, driven as the stages drive them."""

from itertools import pairwise

import numpy as np
import pytest

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Voice
from legato.cpu.cores import Cores
from legato.cpu.program import finish
from legato.errors import InvalidRequestError, NotFoundError
from legato.models.kokoro.frames import FRAME_SAMPLES, STYLE
from legato.models.kokoro.spectra import source_noise
from tests.support.piper import talk

TEXT = "Take two."


def say(kokoro, text=TEXT, voice="", **request):
    return talk(kokoro.talker, TalkRequest(text, 0, Voice(voice), **request))[0]


def decode(kokoro, frames, cuts=(), seed=0):
    decoder, bounds, pieces = kokoro.decoder, [0, *cuts, len(frames)], []
    slot = decoder.open(DecodeRequest(seed))
    for start, stop in pairwise(bounds):
        pieces += decoder.decode([Feed(slot, frames[start:stop], stop == len(frames))])
    while not pieces[-1].finished:
        assert decoder.wanted(slot) == 0
        pieces += decoder.decode([Feed(slot, frames[:0], True)])
    decoder.close(slot)
    return np.concatenate([piece.samples for piece in pieces])


@pytest.fixture(scope="module")
def frames(kokoro):
    return say(kokoro)


@pytest.fixture(scope="module")
def audio(kokoro, frames):
    return decode(kokoro, frames)


def test_the_audio_depends_on_the_seed_and_not_on_chunks_or_threads(kokoro, frames, audio):
    assert len(audio) == len(frames) * FRAME_SAMPLES and abs(audio).max() > 0.1
    assert np.array_equal(decode(kokoro, frames, cuts=(1, 1, 16)), audio)
    noise = source_noise(0, 0, len(frames))
    assert np.array_equal(finish(kokoro.decoder.vocoder.vocode(frames.latents, noise, Cores(3))), audio)
    assert not np.array_equal(decode(kokoro, frames, seed=1), audio)


def test_a_more_urgent_row_overtakes_one_that_has_begun_and_both_are_unchanged(kokoro, frames, audio):
    decoder, none = kokoro.decoder, frames[:0]
    first, second = (decoder.open(DecodeRequest(0)) for _ in range(2))
    (begun,) = decoder.decode([Feed(first, frames, True)])
    assert not begun.finished
    heard, work = {}, [Feed(second, frames, True), Feed(first, none, True)]
    while work:
        results = decoder.decode(work)
        heard |= {
            feed.slot: result.samples for feed, result in zip(work, results, strict=True) if result.finished
        }
        work = [Feed(feed.slot, none, True) for feed in work if feed.slot not in heard]
    assert all(np.array_equal(samples, audio) for samples in heard.values())


def test_each_passage_is_decoded_alone_as_soon_as_it_is_whole(kokoro, frames, audio):
    decoder = kokoro.decoder
    slot = decoder.open(DecodeRequest(0))
    pieces = decoder.decode([Feed(slot, Frames.join([frames, frames[:3]]))])
    while not decoder.wanted(slot):
        pieces += decoder.decode([Feed(slot, frames[:0])])
    assert np.array_equal(np.concatenate([piece.samples for piece in pieces]), audio)
    assert decoder.wanted(slot) == len(frames) - 3 and not pieces[-1].finished


@pytest.mark.parametrize("cap", [1, 2, 7])
def test_a_capped_segment_gives_the_audio_of_its_frames(kokoro, cap):
    frames, ending = talk(kokoro.talker, TalkRequest(TEXT, 0, max_frames=cap))
    audio = decode(kokoro, frames)
    assert (len(audio), ending) == (cap * FRAME_SAMPLES, Finish.CAPPED) and np.isfinite(audio).all()


def test_another_talker_resumes_with_the_same_frames(kokoro, frames):
    rest = say(kokoro, resume=frames[:20])
    assert np.array_equal(rest.latents, frames.latents[20:]) and np.array_equal(
        rest.tokens, frames.tokens[20:]
    )


@pytest.mark.parametrize("text", ["", "...", " \0 "])
def test_nothing_to_say_is_a_brief_silence(kokoro, text):
    audio = decode(kokoro, say(kokoro, text))
    assert len(audio) and not audio.any()


def test_speed_changes_the_length(kokoro, frames):
    assert len(say(kokoro, speed=0.5)) / len(frames) == pytest.approx(2, rel=0.1)
    assert len(frames) / len(say(kokoro, speed=1.3)) == pytest.approx(1.3, rel=0.1)


def test_word_times_match_the_sound(kokoro):
    text, talker = "Stop. Now go.", kokoro.talker
    (spoken,) = talker.step([(talker.open(talker.prompt(TalkRequest(text, 0))), 1000)])
    times = spoken.timings
    assert [text[word.text_start : word.text_end] for word in times] == text.split()
    edges = [frame for word in times for frame in (word.start_frame, word.end_frame)]
    assert edges == sorted(edges)
    (sounding,) = np.nonzero(abs(decode(kokoro, spoken.frames)).reshape(-1, FRAME_SAMPLES).max(1) > 0.01)
    assert abs(sounding[0] - edges[0]) <= 2 and abs(sounding[-1] - edges[-1]) <= 3


def test_a_blend_is_the_weighted_mean_of_its_voices(kokoro):
    bella, sky, blend = (
        say(kokoro, "Hi.", name).latents[0, STYLE] for name in ("af_bella", "af_sky", "af_bella(2)+af_sky(1)")
    )
    assert np.allclose(blend, (2 * bella + sky) / 3, atol=1e-6) and not np.allclose(bella, sky, atol=0.01)


def test_every_listed_voice_has_a_prompt_and_the_rest_are_refused_by_name(kokoro):
    capabilities = kokoro.talker.capabilities
    assert (capabilities.voices[0], len(capabilities.voices)) == ("af_heart", 41)
    assert capabilities.languages == ("en", "es", "fr", "hi", "it", "pt")
    for name in capabilities.voices:
        assert kokoro.talker.prompt(TalkRequest("Ana.", 0, Voice(name))).passages()
    with pytest.raises(InvalidRequestError, match=r"'zf_xiaoni' is not served: .*Mandarin"):
        say(kokoro, voice="zf_xiaoni")
    with pytest.raises(NotFoundError, match="'af_nobody'"):
        say(kokoro, voice="af_nobody")
