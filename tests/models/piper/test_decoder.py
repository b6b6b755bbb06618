import numpy as np
import pytest

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.errors import ConfigurationError
from legato.models.piper import PIPELINE
from legato.models.piper.decoder import load
from tests.support.piper import SPEAKERS, decibels, decode, talk

every_voice = pytest.mark.parametrize("stages", ["tiny", "medium", "high"], indirect=True)


def speech(stages, frames):
    request = TalkRequest("We will meet again at the station tomorrow.", seed=1, max_frames=frames)
    return talk(stages.talker, request)[0]


def test_the_defaults_suit_the_default_voice(medium):
    spec = medium.decoder.spec
    assert (spec.sample_rate, spec.samples_per_frame, spec.latent_width) == (22_050, 256, 193)
    assert PIPELINE.initial_chunk_frames * spec.frame_s >= 0.1
    assert PIPELINE.left_context_frames == spec.reach
    assert PIPELINE.initial_chunk_frames == spec.alignment
    assert PIPELINE.chunk_frames % spec.alignment == 0


@pytest.mark.parametrize(
    ("stages", "sizes"),
    [("tiny", range(1, 50)), ("medium", [1, 4, 15, 25]), ("high", [7])],
    indirect=["stages"],
)
def test_any_chunk_size_gives_the_unchunked_audio(stages, sizes):
    frames = speech(stages, 60)
    whole = decode(stages.decoder, frames)
    assert len(whole) == 60 * 256
    for size in sizes:
        assert decibels(whole, decode(stages.decoder, frames, range(size, 61, size))) > 70


def test_aligned_chunks_give_the_very_same_samples(medium):
    frames = speech(medium, 120)
    whole = decode(medium.decoder, frames)
    for cuts in (range(20, 120, 9), [20, 47, 110], [20, 119]):
        assert np.array_equal(whole, decode(medium.decoder, frames, cuts))


@pytest.mark.parametrize("count", [0, 1, 10, 11, 12, 19, 20, 21])
def test_a_short_segment_is_heard_whole(tiny, count):
    frames = speech(tiny, 30)[:count]
    assert len(decode(tiny.decoder, frames)) == len(decode(tiny.decoder, frames, [0, count])) == count * 256


def test_audio_trails_the_frames_by_the_lookahead(tiny):
    decoder, frames, released = tiny.decoder, speech(tiny, 30), 0
    slot = decoder.open(DecodeRequest(0))
    assert decoder.wanted(slot) == decoder.spec.lookahead + 1
    for fed in range(1, 31):
        released += len(decoder.decode([Feed(slot, frames[fed - 1 : fed])])[0].samples)
        assert released == max(0, fed - decoder.spec.lookahead) * 256
        assert decoder.wanted(slot) > 0
    decoder.close(slot)


@every_voice
def test_a_fresh_slot_continues_from_the_reach(stages):
    spec, frames, chunk_at = stages.decoder.spec, speech(stages, 55), 43
    expected = decode(stages.decoder, frames)[(chunk_at - spec.lookahead) * 256 :]

    def rebuilt(context):
        first = chunk_at - context
        return decode(stages.decoder, frames[first:], first_frame=first)[-len(expected) :]

    assert decibels(expected[:256], rebuilt(spec.reach)[:256]) > 65
    assert decibels(expected[:256], rebuilt(spec.lookahead + 1)[:256]) < 65


def test_a_batch_gives_each_row_its_solo_audio(tiny):
    decoder, frames = tiny.decoder, speech(tiny, 60)
    voices = [Voice(name) for name in SPEAKERS]
    slots = [decoder.open(DecodeRequest(0, voice)) for voice in voices]
    heard = [[] for _ in slots]
    for step in range(5):  # a row joins at each step, and takes three
        turns = [(row, step - row) for row in range(3) if 0 <= step - row < 3]
        feeds = [Feed(slots[row], frames[20 * turn : 20 * turn + 20], turn == 2) for row, turn in turns]
        for (row, _), decoded in zip(turns, decoder.decode(feeds), strict=True):
            heard[row].append(decoded.samples)
    for slot in slots:
        decoder.close(slot)
    solo = [decode(decoder, frames, voice=voice) for voice in voices]
    assert all(
        decibels(alone, np.concatenate(pieces)) > 70 for alone, pieces in zip(solo, heard, strict=True)
    )
    assert decibels(solo[0], solo[1]) < 40


@pytest.mark.parametrize("gain", [0, 9, float("nan")])
def test_a_bad_gain_is_refused(tiny_voice, gain):
    with pytest.raises(ConfigurationError, match="gain must be"):
        load(StageSettings("piper", str(tiny_voice), options={"gain": gain}))
