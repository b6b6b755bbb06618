"""The two stages against the ONNX graph that a voice is published as."""

import pytest

from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.models.piper import noise
from tests.support.piper import SPEAKERS, decibels, talk, uncut, unlevelled

LONG = "The old bridge across the river will be repaired before winter."
QUIET = {"noise_scale": 0, "noise_w": 0}


@pytest.mark.parametrize(
    ("stages", "text"), [("medium", LONG), ("medium", "A"), ("high", "Good morning.")], indirect=["stages"]
)
def test_with_noise_at_zero_the_stages_match_the_uncut_model(stages, text):
    request = TalkRequest(text, seed=1, params=QUIET)
    frames, _ = talk(stages.talker, request)
    audio = unlevelled(stages, frames, range(20, len(frames), 25))
    ids = stages.talker.prompt(request).delivery.passages[0].ids
    expected = uncut(stages.path, ids, scales=[0, 1, 0])
    assert decibels(expected, audio) > 70


@pytest.mark.parametrize(
    ("stages", "name", "length_scale"),
    [("medium", "", 1), ("tiny", "ada", 1.2), ("tiny", "cy", 1.2)],
    indirect=["stages"],
)
def test_given_the_same_noise_the_stages_match_the_uncut_model(stages, name, length_scale):
    # This much noise takes some durations beyond the ends of the splines.
    request = TalkRequest(LONG, seed=7, voice=Voice(name), params={"noise_scale": 0.7, "noise_w": 2})
    frames, _ = talk(stages.talker, request)
    ids = stages.talker.prompt(request).delivery.passages[0].ids
    width = stages.decoder.spec.latent_width - 1
    draws = noise.duration_noise(7, 0, len(ids)), noise.latent_noise(7, 0, len(frames), width)
    assert abs(2 * draws[0]).max() > 5
    expected = uncut(stages.path, ids, [0.7, length_scale, 2], SPEAKERS.get(name), draws)
    assert decibels(expected, unlevelled(stages, frames, voice=Voice(name))) > 70
