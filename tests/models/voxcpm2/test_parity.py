"""Each part, then the whole, against the makers' package on the same random weights and noise."""

import numpy as np
import pytest
import torch

from legato.contract.frames import Frames
from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Voice
from legato.models.latent.inputs import read_tokenizer
from legato.models.voxcpm2 import RUNTIME, vae
from legato.models.voxcpm2.backbone import as_input, load_backbone
from legato.models.voxcpm2.config import Config
from legato.models.voxcpm2.head import Solver, load_head
from legato.models.voxcpm2.text import TextEncoder
from legato.nn.checkpoint import read_config
from legato.nn.weights import Weights
from tests.support.latent import SENTENCE, assert_close, clip, load_talker, play, voices
from tests.support.talking import talk, talk_alone
from tests.support.voxcpm2 import makers_model, our_noise, prompt_cache

CPU = torch.device("cpu")


class CausalAttention:
    def __init__(self, positions):
        self.positions = positions

    def __call__(self, layer, q, k, v):
        q, k, v = (part.transpose(1, 2) for part in (q, k, v))
        heard = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return heard.transpose(1, 2).flatten(2)


@pytest.fixture(scope="module")
def makers(folder):
    return makers_model(folder)


@pytest.fixture(scope="module")
def config(folder):
    return read_config(Config, folder / "config.json", "VoxCPM2")


def head_of(folder, config, solver, dtype=torch.float32):
    return load_head(config, Weights.open(folder / "model.safetensors"), CPU, dtype, solver)


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("text", [SENTENCE, "你好世界", "say 你好 twice: 你好!", "naïve 🙂 语音"])
def test_token_ids(folder, makers, text):
    assert TextEncoder(read_tokenizer(folder))(text) == makers.text_tokenizer(text)


def test_vae_encoder_across_its_slices(folder, config, makers):
    audio = torch.from_numpy(clip(seconds=19 * 0.16).samples)
    ours = vae.VaeEncoder(config, vae.open_weights(folder))(audio)
    assert_close(ours.view(-1, 64), makers.audio_vae.encode(audio[None], 16_000)[0].T)


def test_vae_decoder(decoder, makers):
    latents = randn(11, 256)
    ours = play(decoder, Frames(np.zeros((11, 1), np.int32), latents.numpy()))
    assert_close(ours, makers.audio_vae.decode(latents.view(1, -1, 64).mT).flatten())


def test_loc_enc(folder, config, makers):
    patches = randn(5, 4, 64)
    ours = head_of(folder, config, Solver()).embed_patches(patches.flatten(1))
    assert_close(ours[:, :-1], makers.enc_to_lm_proj(makers.feat_encoder(patches[None]))[0])


def test_both_language_models_over_text_and_audio(folder, config, makers):
    x = randn(40, config.base_lm.width)
    inputs = torch.cat([as_input(x[:25], audio=False), as_input(x[25:], audio=True)])
    backbone = load_backbone(config, Weights.open(folder / "model.safetensors"), CPU, torch.float32)
    ours = backbone(inputs[None], CausalAttention(torch.arange(40)[None]))[0]

    semantic = makers.base_lm(x[None])[0][0]
    semantic[25:] = makers.fsq_layer(semantic[25:])
    fused = makers.fusion_concat_proj(torch.cat([semantic, x * (torch.arange(40) >= 25)[:, None]], dim=1))
    assert_close(ours, torch.cat([semantic, makers.residual_lm(fused[None])[0][0]], dim=1))


@pytest.mark.parametrize(("steps", "guidance"), [(10, 2.0), (2, 3.5), (50, 2.0), (10, 1.0)])
def test_solver(folder, config, makers, steps, guidance):
    width = config.dit_config.hidden_dim
    prompt, previous, start = randn(3, 2, width), randn(3, 4, 64, seed=1), randn(3, 4, 64, seed=2)
    scales = None if guidance == 1 else torch.full((3,), guidance)
    ours = head_of(folder, config, Solver(steps, guidance)).loc_dit(prompt, previous, start, scales)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "randn", lambda *_, **__: start.mT.contiguous())
        theirs = makers.feat_decoder(prompt.flatten(1), steps, 4, previous.mT, cfg_value=guidance)
    assert_close(ours, theirs.mT)


def test_bfloat16_times_round_as_the_makers_do(folder, config):
    solver = makers_model(folder).feat_decoder.bfloat16()
    dit, heard = solver.estimator, []
    dit.decoder.register_forward_pre_hook(lambda _, inputs: heard.append(inputs[0][0, 2]))
    solver(
        torch.zeros(1, 2 * config.dit_config.hidden_dim).bfloat16(), 10, 4, torch.zeros(1, 64, 4).bfloat16()
    )
    ours = head_of(folder, config, Solver(), torch.bfloat16).loc_dit.time_tokens
    assert_close(ours.float(), torch.stack(heard).float(), tolerance=0.04)
    # The check can tell: times kept in float32 give other tokens.
    assert (ours - head_of(folder, config, Solver()).loc_dit.time_tokens).abs().max() > 0.1


@pytest.mark.parametrize("mode", ["plain", "design", "reference", "continuation", "both"])
def test_end_to_end(talker, decoder, makers, mode):
    source, text = clip(transcript="A few words. "), SENTENCE if mode == "plain" else "Come in."
    cloned = mode not in ("plain", "design")
    talker_voice, decoder_voice = voices(talker, source) if cloned else (Voice(), Voice())
    request = TalkRequest(
        text,
        seed=7,
        voice=talker_voice,
        instructions="a calm voice" if mode == "design" else "",
        params={"clone_mode": mode} if cloned else {},
    )
    ((frames, finish),) = talk(talker, [request])

    cache = prompt_cache(makers, source, mode) if cloned else None
    with our_noise(7):
        text = f"(a calm voice){text}" if mode == "design" else text
        audio, _, patches = makers.generate_with_prompt_cache(text, cache)
    assert finish is Finish.STOPPED
    assert len(frames) > 10 or mode != "plain"
    assert_close(frames.latents, patches.flatten(1))
    assert_close(play(decoder, frames, chunk=1, voice=decoder_voice), audio[0])


def test_the_shortest_speech_and_the_solver_settings(folder, makers):
    options = {RUNTIME + "inference_timesteps": 6, RUNTIME + "cfg_value": 1.5}
    talker = load_talker("voxcpm2", folder, options=options)
    for params, guidance in (({}, 1.5), ({"cfg_value": 3}, 3.0)):
        frames = talk_alone(talker, TalkRequest("A", seed=3, params=params))
        with our_noise(3):
            _, _, patches = makers.generate_with_prompt_cache(
                "A", None, inference_timesteps=6, cfg_value=guidance
            )
        assert len(frames) == 4
        assert_close(frames.latents, patches.flatten(1))
