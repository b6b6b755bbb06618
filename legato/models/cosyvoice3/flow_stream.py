"""One segment's progress through the flow: its tokens, its pages and the next block to solve."""

import logging
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legato.contract.decoder import DecodeRequest
from legato.errors import ConfigurationError
from legato.models.cosyvoice3.flow import NO_TOKEN
from legato.models.cosyvoice3.flow_prompt import FlowPrompt
from legato.models.cosyvoice3.geometry import (
    BLOCK_FRAMES,
    BLOCK_TOKENS,
    FRAMES_PER_TOKEN,
    MEL_BINS,
    TOKENS_AHEAD,
    TOKENS_BEHIND,
)
from legato.models.cosyvoice3.pages import FEWEST_OWN_PAGES, PagePool

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Block:
    """One row of a flow step."""

    index: int
    tokens: list[int]  # [2 + 25 + 3]
    prompt_mel: NDArray[np.float32]  # [50, 80]
    speaker: NDArray[np.float32]  # [192]
    pages: list[int]
    """Those that it attends to, ending with its own."""
    new_frames: slice
    """Its frames that lie after the prompt and before the segment's end."""

    @property
    def audible(self) -> bool:
        return self.new_frames.start < self.new_frames.stop


class FlowStream:
    def __init__(self, pool: PagePool, request: DecodeRequest, prompt: FlowPrompt, window: int) -> None:
        """`window` is the number of earlier blocks, beyond the prompt's, that a block sees; 0 means all."""
        self._pool, self._key, self._prompt, self._window = pool, request.voice.key, prompt, window
        self._tokens = list(prompt.tokens)
        self.ended = False
        self._next_own = prompt.shared_blocks
        self._pages: dict[int, int] = {}  # by block, in order

        blocks = math.ceil((len(prompt.tokens) + request.expected_frames) / BLOCK_TOKENS)
        if window:
            blocks = min(blocks, prompt.blocks + window + 1)
        if prompt.shared_blocks + FEWEST_OWN_PAGES > pool.size:
            raise ConfigurationError(
                f"code2wav's memory holds {pool.size} s of voice prompt and speech, and this voice needs "
                "more: raise gpu_memory_utilization, or use a shorter reference"
            )
        own_pages = max(FEWEST_OWN_PAGES, blocks - prompt.shared_blocks)
        self._spare = pool.admit(self._key, prompt, own_pages, request.continues)
        self._has_forgotten = False

    def feed(self, tokens: list[int], last: bool) -> None:
        self._tokens += tokens
        self.ended |= last

    @property
    def solved(self) -> bool:
        """The segment has ended, and nothing audible is left to solve."""
        return self.ended and len(self._tokens) <= max(len(self._prompt.tokens), self._next * BLOCK_TOKENS)

    @property
    def missing(self) -> int:
        """Tokens still to come before the next block can be solved."""
        needed = (self._next + 1) * BLOCK_TOKENS + TOKENS_AHEAD
        return 0 if self.ended else max(0, needed - len(self._tokens))

    @property
    def ready(self) -> bool:
        return not self.missing and not self.solved

    @property
    def has_page(self) -> bool:
        """The next block has one reserved. If not, it must be this stream's first block in its step."""
        return bool(self._spare) or self._next < self._prompt.shared_blocks

    def next_block(self) -> Block:
        """Claim the next block. The caller must solve it in this step: other streams count on shared ones."""
        index, prompt = self._next, self._prompt
        if index < prompt.shared_blocks:
            prompt.solved += 1
        else:
            self._pages[index] = self._spare.pop(0) if self._spare else self._page_beyond_reservation()
            self._next_own += 1
        own = [page for block, page in self._pages.items() if self._sees(index, block)]

        start, first_frame = index * BLOCK_TOKENS, index * BLOCK_FRAMES
        around = range(start - TOKENS_BEHIND, start + BLOCK_TOKENS + TOKENS_AHEAD)
        known = prompt.mel[first_frame : first_frame + BLOCK_FRAMES]
        prompt_mel = np.zeros((BLOCK_FRAMES, MEL_BINS), np.float32)
        prompt_mel[: len(known)] = known
        return Block(
            index=index,
            tokens=[self._tokens[at] if 0 <= at < len(self._tokens) else NO_TOKEN for at in around],
            prompt_mel=prompt_mel,
            speaker=prompt.speaker,
            pages=prompt.pages[: index + 1] + own,
            new_frames=slice(len(known), min(BLOCK_TOKENS, len(self._tokens) - start) * FRAMES_PER_TOKEN),
        )

    def recycle(self) -> None:
        """Between steps, take back the pages that have left the window."""
        for block in [block for block in self._pages if not self._sees(self._next, block)]:
            self._spare.append(self._pages.pop(block))

    def close(self) -> None:
        self._pool.leave(self._key, self._prompt, [*self._pages.values(), *self._spare])

    @property
    def _next(self) -> int:
        return self._prompt.solved if self._prompt.solved < self._prompt.shared_blocks else self._next_own

    def _sees(self, index: int, block: int) -> bool:
        return not self._window or block < self._prompt.blocks or block >= index - self._window

    def _page_beyond_reservation(self) -> int:
        """A free one. Failing that, speech goes on without its oldest block, as it would under a window."""
        if self._pool.available:
            return self._pool.take(1)[0]
        if not self._has_forgotten:
            self._has_forgotten = True
            logger.warning(
                "the cache is full, so a segment sees only its last %d s: raise gpu_memory_utilization",
                len(self._pages),
            )
        *earlier, _previous = self._pages
        # The end of the voice's prompt is the last to go.
        return self._pages.pop(min(earlier, key=lambda block: (block < self._prompt.blocks, block)))
