"""Drives CosyVoice3's decoder, and builds vLLM-Omni's modules on the same weights."""

import contextlib
import functools
from unittest import mock

import numpy as np
import torch

from legato.contract.decoder import DecodeRequest
from legato.contract.frames import Frames
from legato.contract.settings import StageSettings
from legato.contract.voices import Voice
from legato.models.cosyvoice3.decoder import CosyVoice3Decoder
from legato.models.cosyvoice3.excitation import source_noise
from legato.models.cosyvoice3.flow import official_noise
from legato.models.cosyvoice3.geometry import BLOCK_FRAMES, SPEECH_TOKENS
from legato.models.cosyvoice3.loading import load_flow, load_hift
from legato.nn.device import place
from legato.nn.weights import Weights
from legato.synthetic import cosyvoice3 as sizes
from tests.support import decoding
from tests.support.references import Attention, reference

_CORE = "vllm_omni.model_executor.models.cosyvoice3"


@functools.cache
def tiny_modules(device="cpu", dtype=torch.float32):
    flow, hift = sizes.flow_tensors(sizes.TINY_FLOW), sizes.hift_tensors(sizes.TINY_HIFT_WIDTH)
    return load_flow(Weights("flow", flow), device, dtype), load_hift(Weights("hift", hift), device)


def tiny_decoder(pages=64, rows=8, device="cpu", dtype="float32", enforce_eager=False, **options):
    settings = StageSettings(
        "cosyvoice3",
        "tiny",
        device=device,
        dtype=dtype,
        max_num_seqs=rows,
        kv_cache_memory_bytes=pages * sizes.TINY_FLOW.page.nbytes(torch.float32),
        enforce_eager=enforce_eager,
        options=options,
    )
    placement = place(settings)
    return CosyVoice3Decoder(*tiny_modules(placement.device, placement.dtype), placement, settings)


def random_tokens(count, seed=0):
    """None of them is a silent one."""
    return np.random.default_rng(seed).integers(2400, SPEECH_TOKENS, count, dtype=np.int32)


def random_voice(tokens, seed=0):
    rng = np.random.default_rng([1, seed])
    arrays = {
        "tokens": rng.integers(0, SPEECH_TOKENS, tokens, dtype=np.int32),
        "mel": rng.standard_normal((2 * tokens, 80), np.float32),
        "speaker": rng.standard_normal(192, np.float32),
    }
    return Voice(key=f"{tokens}-{seed}", arrays=arrays)


def feed(decoder, slot, tokens, last=False):
    """Give a slot tokens, and return all the samples that they release."""
    return decoding.feed(decoder, slot, Frames.of_tokens(tokens[:, None]), last)


def decode(decoder, voice, tokens, chunk=None):
    slot = decoder.open(DecodeRequest(seed=0, voice=voice, expected_frames=len(tokens)))
    try:
        starts = range(0, len(tokens), chunk or max(1, len(tokens)))
        chunks = np.split(tokens, starts[1:])
        return np.concatenate([feed(decoder, slot, part, last=part is chunks[-1]) for part in chunks])
    finally:
        decoder.close(slot)


def decode_together(decoder, jobs):
    """Each job is a voice, its tokens and its chunk size. They join a step apart, and sit out every fifth."""
    jobs = [
        (DecodeRequest(0, voice, expected_frames=len(tokens) // 2), Frames.of_tokens(tokens[:, None]), chunk)
        for voice, tokens, chunk in jobs
    ]
    return decoding.decode_jobs(decoder, jobs, stagger=1, sits_out=lambda n, step: (step + 2 * n) % 5 == 0)


def omni_code2wav(flow, flow_tensors, hift_tensors):
    """vLLM-Omni's whole code2wav model, at the size of `flow`, loaded strictly."""
    config = reference("vllm_omni.transformers_utils.configs.cosyvoice3").CosyVoice3Config()
    config.flow["pre_lookahead_layer"]["channels"] = flow.lookahead_width
    config.flow["decoder"]["estimator"].update(
        dim=flow.width,
        depth=flow.layers,
        heads=flow.heads,
        dim_head=flow.head_size,
        ff_mult=flow.ffn_width / flow.width,
    )
    config.hift["base_channels"] = config.hift["f0_predictor"]["cond_channels"] = len(
        hift_tensors["conv_pre.bias"]
    )
    model = reference(f"{_CORE}.cosyvoice3_code2wav").CosyVoice3Code2Wav(config)
    model.flow_model.load_state_dict(flow_tensors, assign=True)
    model.hift.load_state_dict(hift_tensors, assign=True)
    # Its table of source noise is drawn afresh in every process: give it ours, for the first 20 s.
    model.hift.m_source.l_sin_gen.sine_waves = source_noise(torch.arange(1000)).flatten(0, 1)[None]
    return model.eval().requires_grad_(False)


def omni_arguments(voice, tokens):
    arrays = {name: torch.from_numpy(array)[None] for name, array in voice.arrays.items()}
    return torch.from_numpy(tokens)[None], arrays["tokens"], arrays["mel"], arrays["speaker"]


def block_causal(length):
    block = torch.arange(length) // BLOCK_FRAMES
    return block[None, :] <= block[:, None]


@contextlib.contextmanager
def as_official(model, mask=block_causal):
    """Restore what vLLM-Omni leaves out of the makers' streaming: the block mask and the fixed noise."""
    noise = official_noise().T[None]
    layers = [module for module in model.modules() if isinstance(module, Attention)]
    with contextlib.ExitStack() as patches:
        for layer in layers:
            patches.enter_context(mock.patch.object(layer, "mask", mask))
        patches.enter_context(mock.patch("torch.randn", lambda shape, **_: noise[..., : shape[2]]))
        yield
