"""Turns blocks into tensors and runs the flow on them, from a CUDA graph where there is one."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from legato.models.cosyvoice3.flow import Flow
from legato.models.cosyvoice3.flow_cache import FlowCache, Past
from legato.models.cosyvoice3.flow_segment import Block
from legato.models.cosyvoice3.geometry import (
    BLOCK_FRAMES,
    BLOCK_TOKENS,
    MEL_BINS,
    SPEAKER_WIDTH,
    TOKENS_AHEAD,
    TOKENS_BEHIND,
)
from legato.nn.graphs import Graphed
from legato.nn.ladders import doublings, ladder, rung
from legato.nn.precision import tf32

_FEWEST_PAGES = 8
MOST_PAGES_CAPTURED = 128  # a 30 s prompt and 2,048 tokens, with room to spare; anything longer runs eagerly


def gathers_pages(flow: Flow) -> bool:
    """Whether attention copies every page of its table, and so pays for padding."""
    return not all(layer.get_submodule("attention").uses_triton for layer in flow.layers)


class FlowRunner:
    """Runs batches of blocks through the flow."""

    def __init__(self, flow: Flow, cache: FlowCache, max_rows: int, graphs: bool) -> None:
        self._rows = ladder(max_rows)
        longest = min(len(cache.kv), MOST_PAGES_CAPTURED)
        self._lengths = doublings(_FEWEST_PAGES, longest) if gathers_pages(flow) else (longest,)
        self._graph = Graphed(partial(_solve, flow, cache), cache.kv.device, graphs)

    def capture(self) -> None:
        """Record every shape now, largest first. No page may be in use yet."""
        if self._graph.enabled:
            for rows in reversed(self._rows):
                for length in reversed(self._lengths):
                    self.rehearse(rows, length)
        self._graph.seal()

    def rehearse(self, rows: int, length: int) -> None:
        """A pass that belongs to no segment, whose rows each see the first page `length` times."""
        tokens = [0] * (TOKENS_BEHIND + BLOCK_TOKENS + TOKENS_AHEAD)
        mel, speaker = np.zeros((BLOCK_FRAMES, MEL_BINS), np.float32), np.ones(SPEAKER_WIDTH, np.float32)
        self._launch([Block(0, tokens, mel, speaker, [0] * length, BLOCK_FRAMES, range(0))] * rows, length)

    def __call__(self, blocks: Sequence[Block]) -> list[Tensor]:
        """Queue a pass, and give each block's heard frames, `[frames, 80]`, valid until the next pass."""
        rows, length = list(blocks), max(len(block.pages) for block in blocks)
        if self._graph.enabled and length <= self._lengths[-1]:
            # A repeated row writes the same values to the same page, so padding needs no page of its own.
            rows += rows[-1:] * (rung(self._rows, len(rows)) - len(rows))
            length = rung(self._lengths, length)
        mel = self._launch(rows, length)
        return [mel[row, block.heard.start : block.heard.stop] for row, block in enumerate(blocks)]

    def _launch(self, rows: Sequence[Block], length: int) -> Tensor:
        return self._graph(
            torch.tensor([row.tokens for row in rows]),
            torch.from_numpy(np.stack([row.prompt_mel for row in rows])),
            torch.from_numpy(np.stack([row.speaker for row in rows])),
            torch.tensor([row.index for row in rows]),
            torch.tensor([row.pages + row.pages[-1:] * (length - len(row.pages)) for row in rows]),
            torch.tensor([(len(row.pages) - 1) * BLOCK_FRAMES + row.frames for row in rows]),
        )


def _solve(flow: Flow, cache: FlowCache, *inputs: Tensor) -> Tensor:
    *given, table, keys = inputs
    with tf32(False):
        return flow(*given, Past(cache, table, keys))
