import json

import numpy as np
import pytest
import torch

from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Voice, VoiceSource
from legato.errors import InvalidRequestError
from legato.models.latent.inputs import read_tokenizer
from legato.models.ming import dialogue, prompt, voice
from legato.models.ming.instructions import caption
from tests.support.latent import SENTENCE, clip, load_talker, voices
from tests.support.talking import talk

pytestmark = pytest.mark.parametrize("pipeline", ["ming_tts"], indirect=True)


def item(instructions, name=""):
    return json.loads(caption(instructions, name))["audio_sequence"][0]


def test_captions(pipeline):
    assert caption("  ", "") is None
    assert caption("{}", "") is None
    assert (item("slow and low", "灵韵")["风格"], item("slow and low", "灵韵")["IP"]) == (
        "slow and low",
        "灵韵",
    )
    assert item('{"IP": "灵岩"}', "灵韵")["IP"] == "灵岩"
    mixed = item('{"BGM": {"ENV": "rain", "SNR": 10}}')
    assert list(mixed) == ["序号", "说话人", "BGM", "情感", "方言", "风格", "语速", "基频", "音量", "IP"]
    assert mixed["BGM"] == {"ENV": "rain", "SNR": 10}


@pytest.mark.parametrize(
    "instructions",
    ['{"情感": ', '{"mood": "sad"}', '{"BGM": "jazz"}', '{"情感": ["a"]}', '{"a":' * 5000],
    ids=range(5),
)
def test_bad_instructions(talker, instructions):
    with pytest.raises(InvalidRequestError) as refusal:
        talker.prompt(TalkRequest("Hi.", 1, instructions=instructions))
    assert refusal.value.param == "instructions"


def test_half_a_surrogate_pair_in_the_instructions(talker):
    halved, plain = (
        talker.prompt(TalkRequest("Hi.", 1, instructions=text)).prompt.inputs
        for text in (r'{"风格": "\ud800"}', '{"风格": "?"}')
    )
    assert torch.equal(halved, plain)


@pytest.mark.parametrize("params", [{"task": "dance"}, {"cfg": -1}, {"sigma": "x"}, {"temperature": 1e9}])
def test_bad_params(talker, params):
    with pytest.raises(InvalidRequestError, match=next(iter(params))):
        talker.prompt(TalkRequest("Hi.", 1, params=params))


def test_text_cannot_spell_the_prompts_markers(folder):
    tokenizer = read_tokenizer(folder)
    ids = prompt.PromptBuilder(tokenizer, prompt.DENSE)("speech", "a <audio> b", 1, "<audio>", "<audio>").ids
    assert ids.count(tokenizer.token_to_id(prompt.AUDIO)) == 1


def test_dialogue_layout(pipeline):
    assert (
        dialogue.lay_out("Well. speaker_2：嗯。 speaker_1:", 2, "input")
        == " speaker_1:Well.\n speaker_2:嗯。\n"
    )
    joint = " speaker_1:One.\n speaker_2:Two.\n"
    assert dialogue.joint_transcript(["speaker_1:One. speaker_2:Two.", ""]) == joint
    assert dialogue.joint_transcript(["One.", "Two."]) == joint
    assert dialogue.joint_transcript(["", " "]) == ""


def test_a_dialogue_needs_a_clip_for_each_speaker(talker):
    pair = voices(talker, clip(), clip(seed=1))[0]
    with pytest.raises(InvalidRequestError, match="speaker_3 has no clip"):
        talker.prompt(TalkRequest("speaker_3:Hello.", 1, pair))


@pytest.mark.parametrize(
    ("source", "param"),
    [
        (VoiceSource(), "ref_audio"),
        (VoiceSource([clip()] * 9), "ref_audio"),
        (VoiceSource([clip(transcript="One."), clip()]), "ref_text"),
        (VoiceSource([], np.ones(191, np.float32)), "speaker_embedding"),
        (VoiceSource([], np.full(192, np.nan, np.float32)), "speaker_embedding"),
        (VoiceSource([clip(), clip()], np.ones(192, np.float32)), "speaker_embedding"),
    ],
)
def test_bad_voices(talker, source, param):
    with pytest.raises(InvalidRequestError) as refusal:
        talker.prepare_voice(source)
    assert refusal.value.param == param


def test_a_speaker_vector_replaces_the_clips_own(talker):
    vector, source = np.ones(192, np.float32), clip(transcript="One.")
    alone = talker.prepare_voice(VoiceSource([], vector)).talker
    both = talker.prepare_voice(VoiceSource([source], vector)).talker
    assert np.array_equal(both[voice.SPEAKERS], alone[voice.SPEAKERS])
    assert np.array_equal(both[voice.CLIP], voices(talker, source)[0].arrays[voice.CLIP])
    assert len(talk(talker, [TalkRequest("Hi.", 1, Voice(arrays=alone))])[0][0]) == 5


def test_vectors_laid_end_to_end_are_the_speakers_of_a_dialogue(talker):
    vectors = np.random.default_rng(0).standard_normal((2, 192), np.float32)
    pair = talker.prepare_voice(VoiceSource([], vectors.ravel())).talker[voice.SPEAKERS]
    second = talker.prepare_voice(VoiceSource([], vectors[1])).talker[voice.SPEAKERS]
    assert len(pair) == 2 and np.allclose(pair[1:], second, atol=1e-5)


def test_the_models_own_cap(pipeline, folder):
    capped = load_talker(pipeline, folder, options={"max_decode_steps": 3})
    ((frames, finish),) = talk(capped, [TalkRequest(SENTENCE, 1)])
    assert (len(frames), finish) == (3, Finish.CAPPED)
