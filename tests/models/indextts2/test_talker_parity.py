"""The talker and the voice encoders against the reference modules on the same random weights."""

import numpy as np
import pytest
import torch
from transformers import SeamlessM4TFeatureExtractor, Wav2Vec2BertConfig, Wav2Vec2BertModel
from transformers.generation import logits_process

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.engine.head import EmbeddedPrompt
from legato.engine.sampling import draw_key
from legato.engine.talker import EngineTalker, start_engine
from legato.models.common.features import kaldi_fbank, resample
from legato.models.indextts2 import files
from legato.models.indextts2.campplus import load_campplus
from legato.models.indextts2.conditioning import load_conditioning
from legato.models.indextts2.config import CodecConfig
from legato.models.indextts2.gpt import load_gpt
from legato.models.indextts2.head import load_head
from legato.nn.weights import Weights
from legato.synthetic.indextts2 import TINY
from legato.synthetic.indextts2_layout import layouts
from legato.synthetic.random_weights import random_tensors
from tests.support.indextts2 import (
    OMNI,
    hum,
    reference_campplus,
    reference_codec,
    reference_s2mel,
    reference_talker,
)
from tests.support.references import reference
from tests.support.talking import talk_alone

CPU = torch.device("cpu")
# The reference's encoders take only 1024-wide features.
_TWO_BLOCKS = TINY.config.gpt.condition_module.model_copy(update={"num_blocks": 2})
CONFIG = TINY.config.model_copy(
    update={
        "semantic_codec": CodecConfig(),
        "gpt": TINY.config.gpt.model_copy(update={"condition_module": _TWO_BLOCKS}),
    }
)


def assert_close(ours, theirs):
    assert theirs.std() > 0.01
    torch.testing.assert_close(torch.as_tensor(ours), theirs, atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def tensors(tiny):
    shapes = layouts(CONFIG, TINY.vocoder, TINY.w2v_bert)[files.GPT]
    tuned = {key: value for key, value in tiny.tensors(files.GPT).items() if value.shape == shapes[key]}
    return random_tensors(shapes) | tuned


@pytest.fixture(scope="module")
def official(tensors):
    return reference_talker(CONFIG, tensors)


@pytest.fixture(scope="module")
def head(tiny, tensors):
    def build(**sampling):
        weights = Weights("gpt", tensors), tiny.weights(files.S2MEL)
        return load_head(CONFIG.gpt, *weights, sampling, CPU, torch.float32)

    return build


def test_speaker_and_emotion_encoders(tensors, official):
    ours = load_conditioning(CONFIG, Weights("gpt", tensors), CPU)
    features = torch.randn(1, 50, 1024, generator=torch.Generator().manual_seed(0))
    length = torch.tensor([50])
    assert_close(ours.speaker(features[0]), official.get_conditioning(features.mT, length)[0])
    assert_close(ours.emotion(features[0]), official.get_emovec(features, length)[0])


def test_greedy_codes_and_latents_are_those_of_the_makers_teacher_forced_pass(tiny, tensors, official, head):
    torch.manual_seed(0)
    speaker, emotion, text, greedy = torch.randn(32, 64), torch.randn(64), [5, 77, 9, 30], head(temperature=0)

    class Talker(EngineTalker):
        def embed_prompt(self, request):
            return EmbeddedPrompt(
                greedy.prompt(speaker + emotion, text), 40, lambda f: greedy.head_inputs(0, f.tokens[:, 0])
            )

    engine = start_engine(
        StageSettings("indextts2", ""),
        greedy,
        native=lambda: load_gpt(CONFIG.gpt, Weights("gpt", tensors), CPU, torch.float32),
        max_positions=128,
    )
    frames = talk_alone(Talker(engine), TalkRequest("", 0))

    codes = torch.tensor(frames.tokens.T).long()
    states = official(
        *(speaker[None], torch.tensor([text]), torch.tensor([4]), codes.clone(), torch.tensor([40]), None),
        emo_vec=emotion[None],
        use_speed=torch.zeros(1).long(),
    )[0]
    gpt_layer = reference_s2mel(tiny.config, tiny.tensors(files.S2MEL))["gpt_layer"]
    assert_close(frames.latents, gpt_layer[:2](states))

    penalty, logits = logits_process.RepetitionPenaltyLogitsProcessor(10.0), official.mel_head(states)
    history = torch.cat([torch.tensor([[1, 8192]]), codes], dim=1)
    assert [penalty(history[:, : n + 2], logits[None, n]).argmax() for n in range(40)] == codes[0].tolist()
    assert logits.argmax(1).tolist() != codes[0].tolist(), "the penalty never mattered"


def test_sampling_has_the_distribution_of_transformers_processors_in_the_makers_order(official, head):
    ours, draws = head(), 1000
    hidden = torch.randn(1, 64, generator=torch.Generator().manual_seed(1))
    scores = official.mel_head(official.final_norm(hidden))
    seen = scores.topk(3).indices
    for processor in (
        logits_process.RepetitionPenaltyLogitsProcessor(10.0),
        logits_process.TemperatureLogitsWarper(0.8),
        logits_process.TopKLogitsWarper(30),
        logits_process.TopPLogitsWarper(0.8),
    ):
        scores = processor(seen, scores)
    head_inputs = {
        "seen": seen.expand(draws, -1),
        "key": torch.tensor(np.stack([draw_key(0, n) for n in range(draws)])),
    }
    shares = (
        ours.emit(hidden.expand(draws, -1), head_inputs).tokens.flatten().bincount(minlength=8194) / draws
    )
    assert torch.equal(shares > 0, scores[0].isfinite())
    torch.testing.assert_close(shares, scores[0].softmax(0), atol=0.035, rtol=0)


def test_the_start_code_is_never_sampled(head):
    greedy = head(temperature=0)
    greedy.mel_head.bias = torch.nn.Parameter(greedy.mel_head.bias.index_fill(0, torch.tensor(8192), 1e4))
    head_inputs = {name: torch.tensor(value)[None] for name, value in greedy.blank_head_inputs().items()}
    assert greedy.emit(torch.ones(1, 64), head_inputs).tokens.item() < 8192


def test_campplus_over_several_of_its_segments(tiny):
    file = files.CAMPPLUS.local_weights
    fbank = torch.randn(230, 80, generator=torch.Generator().manual_seed(0))
    assert_close(
        load_campplus(tiny.weights(file), CPU)(fbank), reference_campplus(tiny.tensors(file))(fbank[None])[0]
    )


def test_a_prepared_voice(tiny, prepared):
    config = Wav2Vec2BertConfig.from_dict(dict(TINY.w2v_bert))
    w2v_bert, stats = Wav2Vec2BertModel(config).eval(), tiny.tensors(files.FEATURE_STATS)
    assert not w2v_bert.load_state_dict(
        tiny.tensors(files.W2V_BERT.local_weights), strict=False
    ).unexpected_keys

    def features(speech):
        inputs = SeamlessM4TFeatureExtractor()(speech.numpy(), sampling_rate=16_000, return_tensors="pt")
        hidden = w2v_bert(**inputs, output_hidden_states=True).hidden_states[17]
        return (hidden - stats["mean"]) / stats["var"].sqrt()

    audio = resample(hum(1.5).samples, 16_000, 22_050)
    speech = resample(audio.numpy(), 22_050, 16_000)
    fbank, spoken = kaldi_fbank(speech), features(speech)
    codes, _ = reference_codec(tiny.config, tiny.tensors(files.CODEC.local_weights)).quantize(spoken)
    mel = reference(f"{OMNI}.s2mel.modules.audio").mel_spectrogram(
        audio[None], 1024, 80, 22_050, 256, 1024, 0, None
    )
    style = reference_campplus(tiny.tensors(files.CAMPPLUS.local_weights))((fbank - fbank.mean(0))[None])
    assert len(np.unique(codes)) > 3
    assert prepared.decoder["codes"].tolist() == codes[0].tolist()
    assert_close(prepared.decoder["mel"], mel[0].T)
    assert_close(prepared.decoder["style"], style[0])

    encoders = load_conditioning(tiny.config, tiny.weights(files.GPT), CPU)
    acted = features(torch.tensor(hum(1, pitch=230).samples))
    assert_close(prepared.talker["speaker"], encoders.speaker(spoken[0]))
    assert_close(prepared.talker["emotion"], encoders.emotion(spoken[0]))
    assert_close(prepared.talker["emo_audio"], encoders.emotion(acted[0]))
