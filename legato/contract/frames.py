"""What passes from a talker to a decoder, and how it becomes audio."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Frames:
    """Rows of talker output. A model that has only one kind gives the other a width of zero."""

    tokens: NDArray[np.int32]  # [frames, token_width]
    latents: NDArray[np.float32]  # [frames, latent_width]

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, rows: slice) -> Frames:
        return Frames(self.tokens[rows], self.latents[rows])

    @staticmethod
    def of_tokens(tokens: NDArray[np.int32]) -> Frames:
        return Frames(tokens, np.empty((len(tokens), 0), np.float32))

    @staticmethod
    def of_latents(latents: NDArray[np.float32]) -> Frames:
        return Frames(np.empty((len(latents), 0), np.int32), latents)

    @staticmethod
    def join(parts: Sequence[Frames]) -> Frames:
        if len(parts) == 1:
            return parts[0]
        return Frames(np.concatenate([p.tokens for p in parts]), np.concatenate([p.latents for p in parts]))


@dataclass(frozen=True)
class FrameSpec:
    """How a decoder turns frames into audio."""

    token_width: int
    latent_width: int
    sample_rate: int
    samples_per_frame: float
    """Whole, unless `reach` is None."""
    lookahead: int
    """Frames that the decoder must see beyond the audio that it releases."""
    reach: int | None
    """Frames of left context from which a fresh slot continues exactly, lookahead included: a slot opened
    `reach` frames before a chunk gives the same samples as the old one from where that one stopped.
    None means the whole segment."""
    alignment: int = 1
    """The decoder works in blocks of this many frames: part of one releases nothing, or costs as much."""
    vocab_size: int = 0
    """Tokens lie below this. The stage refuses others, so that a bad chunk cannot fail a whole step."""
    whole_segments: bool = False
    """The decoder releases no audio until it has decoded all of a segment, so each is sent as one chunk."""

    @property
    def frame_s(self) -> float:
        return self.samples_per_frame / self.sample_rate

    def whole_blocks(self, frames: int, wanted: int) -> int:
        """The most frames, up to `frames`, that end on a block's edge, if the next edge is `wanted` away.
        Never fewer than that."""
        return wanted + max(0, frames - wanted) // self.alignment * self.alignment

    def no_frames(self) -> Frames:
        return Frames(np.empty((0, self.token_width), np.int32), np.empty((0, self.latent_width), np.float32))
