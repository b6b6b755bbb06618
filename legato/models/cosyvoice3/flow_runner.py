"""Turns blocks into tensors and runs the flow on them, from a CUDA graph where there is one."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from legato.models.cosyvoice3.flow import Flow
from legato.models.cosyvoice3.flow_cache import FlowCache, Past
from legato.models.cosyvoice3.flow_stream import Block
from legato.models.cosyvoice3.geometry import (
    BLOCK_FRAMES,
    BLOCK_TOKENS,
    MEL_BINS,
    SPEAKER_WIDTH,
    TOKENS_AHEAD,
    TOKENS_BEHIND,
)
from legato.nn.graphs import Graphed, doublings, ladder, rung

_FEWEST_PAGES = 8
_PAGES_CAPTURED_AHEAD = 64  # a 30 s prompt and a long sentence; anything longer is captured when it comes


class FlowRunner:
    def __init__(self, flow: Flow, cache: FlowCache, max_rows: int, graphs: bool) -> None:
        self._flow, self._cache = flow, cache
        self._rows = ladder(max_rows)
        self._lengths = doublings(_FEWEST_PAGES, len(cache.kv))
        self._graph = Graphed(self._solve, cache.kv.device, graphs)

    def capture(self) -> None:
        """Record the usual shapes now, largest first, rather than in the middle of someone's sentence."""
        if not self._graph.enabled:
            return
        tokens = [0] * (TOKENS_BEHIND + BLOCK_TOKENS + TOKENS_AHEAD)
        mel, speaker = np.zeros((BLOCK_FRAMES, MEL_BINS), np.float32), np.ones(SPEAKER_WIDTH, np.float32)
        for rows in reversed(self._rows):
            for length in reversed([n for n in self._lengths if n <= _PAGES_CAPTURED_AHEAD]):
                self([Block(0, tokens, mel, speaker, [0] * length, slice(0, BLOCK_FRAMES))] * rows)

    def __call__(self, blocks: Sequence[Block]) -> list[NDArray[np.float32]]:
        """The new frames of each block, `[frames, 80]`."""
        rows, length = list(blocks), max(len(block.pages) for block in blocks)
        if self._graph.enabled:
            # A repeated row writes the same values to the same page, so padding needs no page of its own.
            rows += rows[-1:] * (rung(self._rows, len(rows)) - len(rows))
            length = rung(self._lengths, length)
        mel = self._graph(
            torch.tensor([row.tokens for row in rows]),
            torch.from_numpy(np.stack([row.prompt_mel for row in rows])),
            torch.from_numpy(np.stack([row.speaker for row in rows])),
            torch.tensor([row.index for row in rows]),
            torch.tensor([row.pages + row.pages[-1:] * (length - len(row.pages)) for row in rows]),
            torch.tensor([(len(row.pages) - 1) * BLOCK_FRAMES + row.new_frames.stop for row in rows]),
        )
        on_host = mel.to("cpu", copy=True).numpy()
        return [on_host[row, block.new_frames] for row, block in enumerate(blocks)]

    def _solve(
        self, tokens: Tensor, prompt_mel: Tensor, speaker: Tensor, index: Tensor, table: Tensor, keys: Tensor
    ) -> Tensor:
        mel: Tensor = self._flow(tokens, prompt_mel, speaker, index, Past(self._cache, table, keys))
        return mel
