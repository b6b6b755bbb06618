"""The talker's speech embedding, output layer and repetition-aware sampling."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from legato.contract.frames import Frames
from legato.engine.head import Emission, Head, HeadInputs
from legato.engine.sampling import Sampler, draw_key, next_key
from legato.models.cosyvoice3.geometry import NO_TOKEN, SPEECH_TOKENS
from legato.nn.linear import Linear

START, TASK = SPEECH_TOKENS, SPEECH_TOKENS + 2
VOCABULARY = SPEECH_TOKENS + 200
"""Every id beyond the speech tokens ends the segment."""

_WINDOW = 10


class RepetitionAwareSampler(nn.Module):
    """Draws from the nucleus. If that repeats a recent token, draws again from all the others."""

    def __init__(self, sampling: Mapping[str, Any]) -> None:
        super().__init__()
        temperature = sampling.get("temperature", 1.0)
        top_k, top_p = sampling.get("top_k", 25), sampling.get("top_p", 0.8)
        self._nucleus = Sampler(top_k, top_p, temperature, top_p_of_all=True)
        self._anything = Sampler(temperature=temperature, salt=1)

    def forward(self, logits: Tensor, recent: Tensor, key: Tensor) -> Tensor:
        """logits [rows, vocabulary] and recent [rows, window] give ids [rows]."""
        first = self._nucleus(logits, key)[:, None]
        second = self._anything(logits.scatter(-1, first, -torch.inf), key)
        return torch.where((recent == first).any(-1), second, first[:, 0])


def head_inputs(seed: int, min_frames: int, frames: Frames) -> HeadInputs:
    recent = np.full(_WINDOW, NO_TOKEN, np.int64)
    recent[: len(frames)] = frames.tokens[-_WINDOW:, 0][::-1]  # the newest first
    return {"key": draw_key(seed, len(frames)), "recent": recent, "min_frames": np.int64(min_frames)}


class SpeechHead(Head):
    """CosyVoice3's head, which embeds and samples speech tokens."""

    token_width = 1

    def __init__(self, width: int, sampling: Mapping[str, Any]) -> None:
        super().__init__()
        self.speech_embedding = nn.Embedding(VOCABULARY, width)
        self.llm_decoder = Linear(width, VOCABULARY, bias=False)
        self._sample = RepetitionAwareSampler(sampling)

    def blank_head_inputs(self) -> HeadInputs:
        return head_inputs(0, 0, Frames.of_tokens(np.empty((0, 1), np.int32)))

    def embed(self, tokens: Tensor, latents: Tensor, index: Tensor) -> Tensor:
        return self.speech_embedding(tokens[:, 0])

    def advance(
        self, head_inputs: Mapping[str, Tensor], tokens: Tensor, latents: Tensor
    ) -> dict[str, Tensor]:
        recent = torch.cat([tokens, head_inputs["recent"][:, :-1]], dim=1)
        return {"key": next_key(head_inputs["key"]), "recent": recent}

    def emit(self, hidden: Tensor, head_inputs: Mapping[str, Tensor]) -> Emission:
        logits = self.llm_decoder(hidden.float())
        too_soon = head_inputs["key"][:, 1] < head_inputs["min_frames"]
        logits[:, SPEECH_TOKENS:].masked_fill_(too_soon[:, None], -torch.inf)
        tokens = self._sample(logits, head_inputs["recent"], head_inputs["key"])
        return Emission(stop=tokens >= SPEECH_TOKENS, tokens=tokens[:, None])
