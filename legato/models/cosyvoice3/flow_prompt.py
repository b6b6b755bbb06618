"""A voice as the flow sees it, with the solved blocks that all its segments share."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from legato.contract.voices import Voice
from legato.errors import InvalidRequestError
from legato.models.cosyvoice3.geometry import (
    BLOCK_TOKENS,
    FRAMES_PER_TOKEN,
    MEL_BINS,
    SPEAKER_WIDTH,
    SPEECH_TOKENS,
    TOKENS_AHEAD,
)


@dataclass(eq=False)
class FlowPrompt:
    """A voice's tokens, mel and speaker vector, with the pages of its solved blocks."""

    key: str
    tokens: list[int]
    mel: NDArray[np.float32]  # [2 * tokens, 80]
    speaker: NDArray[np.float32]  # [192]
    pages: list[int] = field(default_factory=list)
    """One for each shared block that is solved."""
    users: int = 0

    @property
    def shared_blocks(self) -> int:
        """Those that end, lookahead and all, inside the prompt: no request can change them."""
        return max(0, len(self.tokens) - TOKENS_AHEAD) // BLOCK_TOKENS

    @property
    def blocks(self) -> int:
        """Those that hold any of the prompt."""
        return math.ceil(len(self.tokens) / BLOCK_TOKENS)

    def drop_pages(self) -> list[int]:
        pages, self.pages = self.pages, []
        return pages

    @staticmethod
    def of(voice: Voice, first_block_tokens: int) -> FlowPrompt:
        arrays = voice.arrays
        if not {"tokens", "mel", "speaker"} <= arrays.keys():
            raise InvalidRequestError("CosyVoice3 has no built-in voice: give a reference", param="ref_audio")
        tokens, mel, speaker = arrays["tokens"], arrays["mel"], arrays["speaker"]
        shapes = ((tokens.size,), (tokens.size * FRAMES_PER_TOKEN, MEL_BINS), (SPEAKER_WIDTH,))
        in_range = tokens.dtype.kind == "i" and ((tokens >= 0) & (tokens < SPEECH_TOKENS)).all()
        if (tokens.shape, mel.shape, speaker.shape) != shapes or not in_range:
            raise InvalidRequestError("the voice was not prepared by a CosyVoice3 talker", param="voice")
        cut = head_to_trim(len(tokens), first_block_tokens)
        return FlowPrompt(
            voice.key,
            tokens[cut:].tolist(),
            mel[cut * FRAMES_PER_TOKEN :].astype(np.float32),
            speaker.astype(np.float32),
        )


def head_to_trim(prompt_tokens: int, first_block_tokens: int) -> int:
    """Tokens to drop so that a block ends `first_block_tokens` after the prompt does.

    None are dropped if that is 0, or if less than a block would be left to take the voice from.
    """
    cut = (prompt_tokens + first_block_tokens) % BLOCK_TOKENS
    return cut if first_block_tokens and prompt_tokens - cut >= BLOCK_TOKENS else 0
