"""The talker around its backbone: the prompt's layout, the codes' embeddings, sampling and the latents."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from legato.engine.head import Emission, Head, HeadInputs
from legato.engine.sampling import Sampler, draw_key, next_key, penalise_repeats
from legato.models.indextts2.config import LATENT_WIDTH, GptConfig
from legato.models.indextts2.files import s2mel_part
from legato.nn.transfer import upload
from legato.nn.weights import Weights, blank_weights, load_module

_DEFAULT_SAMPLING = {"temperature": 0.8, "top_k": 30, "top_p": 0.8, "repetition_penalty": 10.0}
_PLACEHOLDER_ID = 1
"""The makers fill the prompt's rows with this id, so their penalty covers that code from the start."""


class CodeHead(Head):
    """IndexTTS2's head, which embeds and samples codes, and gives each its latent."""

    token_width = 1
    latent_width = LATENT_WIDTH

    def __init__(self, config: GptConfig, sampling: Mapping[str, Any]) -> None:
        super().__init__()
        width, sampling = config.model_dim, {**_DEFAULT_SAMPLING, **sampling}
        self.config = config
        self._sample = Sampler(sampling["top_k"], sampling["top_p"], sampling["temperature"])
        self._penalty = sampling["repetition_penalty"]
        self.speed_emb = nn.Embedding(2, width)
        self.text_embedding = nn.Embedding(config.number_text_tokens + 1, width)
        self.text_pos_embedding = nn.Embedding(config.max_text_tokens + 2, width)
        self.mel_embedding = nn.Embedding(config.number_mel_codes, width)
        self.mel_pos_embedding = nn.Embedding(config.max_mel_tokens + 3, width)
        self.final_norm = nn.LayerNorm(width)
        self.mel_head = nn.Linear(width, config.number_mel_codes)
        self.narrow = nn.Sequential(
            nn.Linear(width, 2 * LATENT_WIDTH), nn.Linear(2 * LATENT_WIDTH, LATENT_WIDTH)
        )

    @property
    def max_positions(self) -> int:
        config = self.config
        return config.condition_num_latent + 2 + config.max_text_tokens + 2 + 1 + config.max_mel_tokens

    def prompt(self, speaker: Tensor, text: Sequence[int]) -> Tensor:
        """All the rows before the first code. `speaker` [latents, width] has the emotion added already."""
        config, like = self.config, self.mel_embedding.weight
        ids = upload(torch.tensor([config.start_text_token, *text, config.stop_text_token]), like.device)
        words = self.text_embedding(ids) + self.text_pos_embedding.weight[: len(ids)]
        start = self.mel_embedding.weight[config.start_mel_token] + self.mel_pos_embedding.weight[0]
        return torch.cat(
            [upload(speaker, like.device, like.dtype), self.speed_emb.weight.flip(0), words, start[None]]
        )

    def head_inputs(self, seed: int, codes: NDArray[np.int32]) -> HeadInputs:
        """For the code that follows `codes`."""
        seen = np.full(self.config.max_mel_tokens + 1, _PLACEHOLDER_ID, np.int64)
        seen[: len(codes)] = codes[::-1]  # the newest first
        return {"seen": seen, "key": draw_key(seed, len(codes))}

    def blank_head_inputs(self) -> HeadInputs:
        return self.head_inputs(0, np.empty(0, np.int32))

    def embed(self, tokens: Tensor, latents: Tensor, index: Tensor) -> Tensor:
        return self.mel_embedding(tokens[:, 0]) + self.mel_pos_embedding(index + 1)

    def advance(
        self, head_inputs: Mapping[str, Tensor], tokens: Tensor, latents: Tensor
    ) -> dict[str, Tensor]:
        seen = torch.cat([tokens, head_inputs["seen"][:, :-1]], dim=1)
        return {"key": next_key(head_inputs["key"]), "seen": seen}

    def emit(self, hidden: Tensor, head_inputs: Mapping[str, Tensor]) -> Emission:
        state = self.final_norm(hidden.float())
        logits = penalise_repeats(self.mel_head(state), head_inputs["seen"], self._penalty)
        logits[:, self.config.start_mel_token].fill_(-torch.inf)  # the codec has no such code
        codes = self._sample(logits, head_inputs["key"])
        stop = codes == self.config.stop_mel_token
        return Emission(stop=stop, tokens=codes[:, None], latents=self.narrow(state))


def load_head(
    config: GptConfig,
    gpt: Weights,
    s2mel: Weights,
    sampling: Mapping[str, Any],
    device: torch.device,
    dtype: torch.dtype,
) -> CodeHead:
    with blank_weights():
        head = CodeHead(config, sampling)
    load_module(head.narrow, s2mel_part(s2mel, "gpt_layer"), device=device, dtype=torch.float32)
    for name, part in head.named_children():
        if part is not head.narrow:
            prefix = f"{name}.emb." if name.endswith("_pos_embedding") else f"{name}."
            # bfloat16 would round a logit of 20 to the nearest eighth, and so tie the likeliest codes.
            precision = dtype if isinstance(part, nn.Embedding) else torch.float32
            load_module(part, gpt.under(prefix), device=device, dtype=precision)
    return head.eval()
