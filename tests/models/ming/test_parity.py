"""Each part, then the whole, against vLLM-Omni's and transformers' modules on the same weights and noise."""

import json
from itertools import islice

import numpy as np
import pytest
import torch

from legato.contract.frames import Frames
from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Voice
from legato.models.common.features import resample
from legato.models.common.speaker import SpeakerEncoder
from legato.models.ming import backbone
from legato.models.ming.config import Config
from legato.models.ming.head import Sampling, load_head
from legato.models.ming.instructions import caption
from legato.models.ming.prompt import TASKS
from legato.models.ming.vae_encoder import load_encoder
from legato.models.ming.window import WindowAttention, blank_cache
from legato.nn.checkpoint import read_config
from legato.nn.weights import Weights
from tests.support.latent import SENTENCE, assert_close, clip, load_decoder, play, voices
from tests.support.ming import ReferenceMing, our_noise
from tests.support.talking import talk

CPU = torch.device("cpu")
RATE = 44_100
MUSIC = "Genre: pop. Mood: glad. Instrument: drums. Theme: fair. Duration: 3s."
dense_only = pytest.mark.parametrize("pipeline", ["ming_tts"], indirect=True)


@pytest.fixture(scope="module")
def theirs(folder):
    return ReferenceMing(folder)


@pytest.fixture(scope="module")
def config(folder):
    return read_config(Config, folder / "config.json", "Ming")


@pytest.fixture(scope="module")
def head(folder, config):
    return load_head(config, Weights.open(folder), CPU, torch.float32)


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("grouped", [True, False])
def test_backbone(folder, config, theirs, grouped, monkeypatch):
    monkeypatch.setattr(backbone, "has_grouped_kernel", lambda *_: grouped)
    stack = backbone.load_backbone(config, Weights.open(folder), CPU, torch.float32)
    for count in (1, 30):  # one position leaves most experts idle
        x = randn(1, count, config.backbone.width)
        causal = WindowAttention(blank_cache(stack.config, 64, x), torch.tensor([0]), count)
        assert_close(stack(x, causal), theirs.backbone(inputs_embeds=x).last_hidden_state)


@dense_only
def test_aggregator(head, theirs):
    patches = randn(5, 4, 64)
    assert_close(head.embed_patches(patches.flatten(1)), theirs.aggregator(patches)[:, 0])


@dense_only
@pytest.mark.parametrize("sampling", [Sampling(), Sampling(cfg=4.5, sigma=0.3, temperature=2.5)])
def test_flow_head(config, head, theirs, sampling):
    hidden, history = randn(1, config.backbone.width), randn(8, 256, seed=1)
    head_inputs = head.head_inputs(5, sampling, history.numpy(), history[:0].numpy())
    ours = head.emit(hidden, {name: torch.tensor(value)[None] for name, value in head_inputs.items()}).latents
    with our_noise(5):
        patch = theirs.flow.sample(hidden[None], history.view(1, 32, 64), patch_size=4, **vars(sampling))
    assert_close(ours, patch.flatten(1))


@dense_only
@pytest.mark.parametrize("layers", [4, 5])
def test_vae_encoder_across_its_slices(folder, config, theirs, layers, monkeypatch):
    audio = torch.from_numpy(clip(seconds=20 * 0.32, rate=RATE).samples)
    ours = load_encoder(config, Weights.open(folder), CPU, torch.float32, layers)(audio)
    monkeypatch.setattr(theirs.vae.encoder.encoder.config, "num_hidden_layers", layers)
    assert_close(ours.view(1, -1, 64), theirs.encode(audio))


@dense_only
@pytest.mark.parametrize("patches", [1, 2, 17])
def test_vae_decoder(pipeline, folder, theirs, patches):
    latents = randn(patches, 256)
    ours = play(load_decoder(pipeline, folder), Frames.of_latents(latents.numpy()), chunk=1)
    assert_close(ours, theirs.vae.decode(latents.view(1, -1, 64))[0].flatten())


@dense_only
@pytest.mark.parametrize(
    "fields", [{"情感": "高兴"}, {"IP": "灵小甄", "语速": "快速"}, {"BGM": {"Genre": "pop"}}]
)
def test_caption(theirs, fields):
    assert caption(json.dumps(fields), "") == theirs.assembly.create_instruction(fields)


def conditioning(folder, theirs, clips):
    """What the reference makes of some clips: prompt arguments, and the frames that start the history."""
    encode = SpeakerEncoder(folder / "campplus.onnx")
    vectors = np.stack([encode(resample(one.samples, RATE, 16_000)) for one in clips])
    arguments = {"speakers": theirs.spk_head(torch.from_numpy(vectors))}
    if not clips[0].transcript:
        return arguments, None
    frames = theirs.encode(np.concatenate([one.samples for one in clips]))
    return {**arguments, "clip": theirs.aggregator(frames.view(-1, 4, 64))[:, 0]}, frames


CASES = {
    "no voice": ({}, [], {}),
    "built-in voice": ({"voice": Voice("灵小甄")}, [], {"instruction": {"IP": "灵小甄"}}),
    "vector and style": ({"instructions": "calm"}, [clip(rate=RATE)], {"instruction": {"风格": "calm"}}),
    "short clip": ({}, [clip(0.7, RATE, "Hi.")], {"transcript": "Hi."}),
    "dialogue": (
        {"text": "speaker_2: Who is there? speaker_1:Only me."},
        [clip(1.6, RATE, "One."), clip(1.5, RATE, "Two.", seed=1)],
        {
            "text": " speaker_2:Who is there?\n speaker_1:Only me.\n",
            "transcript": " speaker_1:One.\n speaker_2:Two.\n",
        },
    ),
    "music": (
        {"text": MUSIC, "params": {"task": "music"}},
        [],
        {"text": f" {MUSIC}", "task": TASKS["music"]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_whole_talker(folder, config, talker, theirs, case):
    fields, clips, expected = CASES[case]
    fields = {"text": SENTENCE, **fields, **({"voice": voices(talker, *clips)[0]} if clips else {})}
    cap = None if case == "short clip" else 3  # the cases differ only in their prompts
    ((frames, finish),) = talk(talker, [TalkRequest(seed=9, max_frames=cap, **fields)])

    nobody = {"speakers": torch.zeros(0 if case == "music" else 1, config.backbone.width)}
    arguments, history = conditioning(folder, theirs, clips) if clips else (nobody, None)
    arguments |= {"text": SENTENCE, **expected}
    arguments["instruction"] = theirs.assembly.create_instruction(arguments.get("instruction"))
    with our_noise(9):
        patches = torch.cat(list(islice(theirs.patches(theirs.prompt(**arguments), history), cap)))
    assert finish is (Finish.CAPPED if cap else Finish.STOPPED)
    assert_close(frames.latents, patches.flatten(1))
