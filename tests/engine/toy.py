"""A small model with both kinds of frame, history and noise: all that the engine has to carry."""

import numpy as np
import torch
from torch import nn

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.engine.head import EmbeddedPrompt, Emission, Head
from legato.engine.sampling import Sampler, draw_key, next_key
from legato.engine.talker import EngineTalker, start_engine
from legato.nn.device import place
from legato.nn.llama import LlamaConfig, LlamaStack

CONFIG = LlamaConfig(2, 64, 128, 4, 2, 32, 1e-6, 10000.0, qkv_bias=True)
POSITION_BYTES = 2 * CONFIG.layers * CONFIG.kv_heads * CONFIG.head_size * 4
VOCABULARY = 50
POISON = "☠"
"""A character whose embedding is NaN."""


class ToyHead(Head):
    token_width = 1
    latent_width = 3

    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, CONFIG.width)
        self.positions = nn.Embedding(1024, CONFIG.width)
        self.latents = nn.Linear(3, CONFIG.width)
        self.out = nn.Linear(CONFIG.width, VOCABULARY + 3)
        self.sample = Sampler(top_k=20, top_p=0.9)

    def blank_head_inputs(self):
        return {"key": draw_key(0, 0), "stop_at": np.int64(-1), "last": np.ones(3, np.float32)}

    def embed(self, tokens, latents, index):
        latents = latents.to(self.out.weight.dtype)
        return self.tokens(tokens[:, 0]) + self.positions(index) + self.latents(latents)

    def advance(self, head_inputs, tokens, latents):
        return {"key": next_key(head_inputs["key"]), "last": latents}

    def emit(self, hidden, head_inputs):
        logits, latents = self.out(hidden).split((VOCABULARY, 3), -1)
        latents = latents + head_inputs["last"] / 2
        stop = head_inputs["key"][:, 1] == head_inputs["stop_at"]
        return Emission(stop, self.sample(logits, head_inputs["key"])[:, None], latents)


class ToyTalker(EngineTalker):
    def embed_prompt(self, request):
        table = self.engine.head.tokens.weight
        inputs = table[[ord(character) % VOCABULARY for character in request.text]]
        inputs[[character == POISON for character in request.text]] = torch.nan
        stop_at = request.params.get("stop_at", -1)

        def head_inputs(frames):
            last = frames.latents[-1] if len(frames) else np.ones(3, np.float32)
            return {"key": draw_key(request.seed, len(frames)), "stop_at": np.int64(stop_at), "last": last}

        return EmbeddedPrompt(inputs, 400, head_inputs, request.params.get("prefix"))


def toy_talker(**overrides):
    settings = StageSettings("toy", "", **{"kv_cache_memory_bytes": 64 << 20} | overrides)
    placement = place(settings)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        head, backbone = (
            module.to(placement.device, placement.dtype).requires_grad_(False)
            for module in (ToyHead(), LlamaStack(CONFIG))
        )
    return ToyTalker(start_engine(settings, head, native=lambda: backbone, max_positions=600))


def request(length, frames=20, seed=1, **fields):
    text = "".join(chr(97 + (seed * 7 + position**2) % 26) for position in range(length))
    return TalkRequest(text, seed, max_frames=frames, **fields)


def mixed_requests():
    """Prompts of one position, one page and several slices; runs that cross pages and buckets."""
    return [request(length, 24, seed) for seed, length in enumerate((1, 32, 33, 300, 245, 7, 90))]


def assert_same(frames, expected):
    np.testing.assert_array_equal(frames.tokens, expected.tokens)
    np.testing.assert_allclose(frames.latents, expected.latents, atol=1e-4)
