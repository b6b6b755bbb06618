"""IndexTTS2 for tests and benchmarks: the reference modules on given weights, and a decoder driver."""

import re

import numpy as np
import torch

from legato.contract.decoder import DecodeRequest
from legato.contract.frames import Frames
from legato.contract.voices import Clip, Voice
from legato.models.indextts2.config import LATENT_WIDTH, MEL_BINS, STYLE_WIDTH
from tests.support.decoding import decode_jobs
from tests.support.references import reference

OMNI = "vllm_omni.model_executor.models.indextts2"

# What the references hold but never read, or compute for themselves.
_NOT_IN_A_RANDOM_CHECKPOINT = re.compile(
    r"text_head|x_embedder|content_mask_embedder|skip_in_linear|^embedding\.|mask_token|^decoder\."
    r"|\.(pe|input_pos|freqs|filter)$"
)


def fill(module, tensors, prefix=""):
    state = {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}
    missing, unexpected = module.load_state_dict(state, strict=False, assign=True)
    assert unexpected == []
    assert [key for key in missing if not _NOT_IN_A_RANDOM_CHECKPOINT.search(key)] == []
    return module.eval().requires_grad_(False)


def reference_talker(config, tensors):
    """The makers' `UnifiedVoice`."""
    sizes = config.gpt.model_dump()
    for encoder in ("condition_module", "emo_condition_module"):
        sizes[encoder]["input_layer"] = "conv2d2"
    model = reference("indextts.gpt.model_v2").UnifiedVoice(**sizes, condition_type="conformer_perceiver")
    return fill(model, tensors)


def reference_codec(config, tensors):
    codec = reference(f"{OMNI}.utils.maskgct.repcodec_model").RepCodec(**config.semantic_codec.model_dump())
    return fill(codec, tensors)


def reference_campplus(tensors):
    return fill(reference(f"{OMNI}.utils.campplus.dtdnn").CAMPPlus(embedding_size=STYLE_WIDTH), tensors)


def reference_s2mel(config, tensors):
    """vLLM-Omni's `cfm`, `length_regulator` and `gpt_layer`."""
    from munch import munchify

    arguments = reference(f"{OMNI}.configuration_indextts2").IndexTTS2Config().s2mel
    for section, sizes in config.s2mel.model_dump().items():
        arguments[section] |= sizes
    arguments["length_regulator"]["in_channels"] = config.semantic_codec.hidden_size
    arguments["DiT"]["content_dim"] = config.s2mel.length_regulator.channels
    parts = (
        reference(f"{OMNI}.s2mel.modules.commons").MyModel(munchify(arguments), use_gpt_latent=True).models
    )
    parts["gpt_layer"][0] = torch.nn.Linear(config.gpt.model_dim, 256)
    parts["gpt_layer"][2] = torch.nn.Linear(LATENT_WIDTH, config.semantic_codec.hidden_size)
    for name, part in parts.items():
        fill(part, tensors, f"net/{name}/")
    parts["cfm"].estimator.setup_caches(1, 8)
    return parts


def reference_bigvgan(config, tensors):
    from munch import Munch

    fixed = {"resblock": "1", "activation": "snakebeta", "snake_logscale": True, "num_mels": MEL_BINS}
    sizes = Munch(config.model_dump(), **fixed, use_tanh_at_final=False, use_bias_at_final=False)
    model = fill(reference(f"{OMNI}.s2mel.modules.bigvgan").BigVGAN(sizes), tensors, "generator/")
    model.remove_weight_norm()
    return model.requires_grad_(False)


def reference_content(s2mel, codec, codes, latents, frames):
    """codes [n], with their 128-wide latents or (for a prompt) None, to [1, frames, channels]."""
    embedded = codec.quantizer.vq2emb(torch.as_tensor(codes).long()[None, None]).mT
    if latents is not None:
        embedded = embedded + s2mel["gpt_layer"][2](torch.as_tensor(latents))
    return s2mel["length_regulator"](embedded, ylens=torch.tensor([frames]))[0]


def reference_mel(s2mel, content, known, style, noise, steps):
    """Continue `known` [prefix, bins] from `noise` [new, bins]. Gives [1, bins, new]."""
    known, style = torch.as_tensor(known).T[None], torch.as_tensor(style)[None]
    start = torch.cat([torch.zeros_like(known), noise.T[None]], dim=2)
    length = torch.tensor([content.shape[1]])
    mel = s2mel["cfm"].inference(
        content, length, known, style, None, steps, inference_cfg_rate=0.7, initial_noise=start
    )
    return mel[..., known.shape[2] :]


def hum(seconds, rate=16_000, pitch=140, role="speaker"):
    """A clip with harmonics, syllables and breath."""
    time = np.arange(round(seconds * rate)) / rate
    tone = sum(np.sin(2 * np.pi * pitch * k * (time + 0.002 * np.sin(9 * time))) / k for k in range(1, 12))
    samples = 0.1 * tone * (1.2 + np.sin(17 * time)) + np.random.default_rng(pitch).normal(0, 0.01, len(time))
    return Clip(samples.astype(np.float32), rate, role=role)


def random_voice(mel_frames=40, seed=0):
    """The decoder's half of a prepared voice."""
    random = np.random.default_rng(seed)
    arrays = {
        "codes": random.integers(8192, size=mel_frames * 25 // 43, dtype=np.int32),
        "mel": random.standard_normal((mel_frames, MEL_BINS), np.float32),
        "style": random.standard_normal(STYLE_WIDTH, np.float32),
    }
    return Voice(key=f"{mel_frames}-{seed}", arrays=arrays)


def random_frames(count, seed=0):
    random = np.random.default_rng(seed)
    codes = random.integers(8192, size=(count, 1), dtype=np.int32)
    return Frames(codes, random.standard_normal((count, LATENT_WIDTH), np.float32))


def decode_together(decoder, segments, chunk=10_000, stagger=0):
    """Decode (voice, frames, seed) triples in shared calls. Gives each one's samples."""
    jobs = [(DecodeRequest(seed, voice), frames, chunk) for voice, frames, seed in segments]
    return decode_jobs(decoder, jobs, stagger=stagger)


def decode_alone(decoder, voice, frames, seed=1, chunk=10_000):
    return decode_together(decoder, [(voice, frames, seed)], chunk)[0]
