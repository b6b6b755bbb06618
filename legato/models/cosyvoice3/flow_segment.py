"""One segment's progress through the flow: its tokens, its pages and the next block to solve."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legato.models.cosyvoice3.flow_prompt import FlowPrompt
from legato.models.cosyvoice3.geometry import (
    BLOCK_FRAMES,
    BLOCK_TOKENS,
    FRAMES_PER_TOKEN,
    MEL_BINS,
    NO_TOKEN,
    TOKENS_AHEAD,
    TOKENS_BEHIND,
)


@dataclass(frozen=True, eq=False)
class Block:
    """One row of a pass of the flow."""

    index: int
    tokens: list[int]  # [2 + 25 + 3]
    prompt_mel: NDArray[np.float32]  # [50, 80]
    speaker: NDArray[np.float32]  # [192]
    pages: list[int]
    """Those that it attends to, ending with its own."""
    frames: int
    """Fewer than 50 only in a segment's last block."""
    heard: range
    """Its frames that go to the vocoder: none of the prompt's, and none if it is being solved again."""
    starts_audio: bool = False


class FlowSegment:
    """One segment in the flow.

    Blocks are numbered from the prompt's start. The first are shared, and the rest are its own.
    """

    def __init__(self, prompt: FlowPrompt, window: int, expected_tokens: int) -> None:
        self.prompt, self._window = prompt, window
        self._tokens = list(prompt.tokens)
        self._ended = False
        self._pages: dict[int, int] = {}  # of its own blocks, by block, in order
        self._expected_blocks = math.ceil((len(prompt.tokens) + expected_tokens) / BLOCK_TOKENS)
        self.own_blocks = 0
        """How many it has solved since it last lost its pages."""
        self.reached = 0
        """One more than the furthest block that it has ever solved."""

    def feed(self, tokens: list[int], last: bool) -> None:
        self._tokens += tokens
        self._ended |= last

    @property
    def solved(self) -> bool:
        """The segment has ended, and nothing audible is left to solve."""
        return self._ended and len(self._tokens) <= max(len(self.prompt.tokens), self.reached * BLOCK_TOKENS)

    @property
    def missing(self) -> int:
        """Tokens still to come before a new block can be solved. Lost blocks are not solved until then."""
        needed = (self._next_new + 1) * BLOCK_TOKENS + TOKENS_AHEAD
        return 0 if self._ended else max(0, needed - len(self._tokens))

    @property
    def ready(self) -> bool:
        return not self.missing and not self.solved

    @property
    def catching_up(self) -> bool:
        """The next block is one whose page was taken away."""
        return self._next < self.reached

    @property
    def pages_short(self) -> int:
        """The further pages that it needs in order to solve a new block."""
        return max(1, self._pages_for(self._next_new + 1) - len(self.prompt.pages) - len(self._pages))

    @property
    def own_pages_needed(self) -> int:
        """The pages that it holds, beside the prompt's, when it solves the next new block of its own."""
        shared = self.prompt.shared_blocks
        return self._pages_for(max(shared, self.reached) + 1) - shared

    @property
    def own_pages_expected(self) -> int:
        """The same for the block that it is expected to end with."""
        return self._pages_for(self._expected_blocks) - self.prompt.shared_blocks

    def pages_to_hold(self, more_tokens: int) -> int:
        """The most pages that it holds, the prompt's included, if it ends after so many more tokens."""
        return self._pages_for(math.ceil((len(self._tokens) + more_tokens) / BLOCK_TOKENS))

    def next_block(self, page: int) -> Block:
        """Give the next block a page. It must be solved in this pass: other segments count on shared ones."""
        index, prompt = self._next, self.prompt
        if index < prompt.shared_blocks:
            prompt.pages.append(page)
        else:
            self._pages[index] = page
            self.own_blocks += 1
        is_new, self.reached = index >= self.reached, max(self.reached, index + 1)
        own = [page for block, page in self._pages.items() if block <= index and self._sees(index, block)]

        start, first_frame = index * BLOCK_TOKENS, index * BLOCK_FRAMES
        around = range(start - TOKENS_BEHIND, start + BLOCK_TOKENS + TOKENS_AHEAD)
        known = prompt.mel[first_frame : first_frame + BLOCK_FRAMES]
        prompt_mel = np.zeros((BLOCK_FRAMES, MEL_BINS), np.float32)
        prompt_mel[: len(known)] = known
        frames = min(BLOCK_TOKENS, len(self._tokens) - start) * FRAMES_PER_TOKEN
        return Block(
            index=index,
            tokens=[self._tokens[at] if 0 <= at < len(self._tokens) else NO_TOKEN for at in around],
            prompt_mel=prompt_mel,
            speaker=prompt.speaker,
            pages=prompt.pages[: index + 1] + own,
            frames=frames,
            heard=range(len(known), frames) if is_new else range(0),
            starts_audio=is_new and index == len(prompt.tokens) // BLOCK_TOKENS,
        )

    def drop_pages(self) -> list[int]:
        """Give up all its own pages. It solves their blocks again before it goes on."""
        pages, self._pages, self.own_blocks = list(self._pages.values()), {}, 0
        return pages

    def drop_pages_behind_window(self) -> list[int]:
        next_own = self.prompt.shared_blocks + self.own_blocks
        return [self._pages.pop(block) for block in list(self._pages) if not self._sees(next_own, block)]

    @property
    def _next(self) -> int:
        shared = len(self.prompt.pages)
        return shared if shared < self.prompt.shared_blocks else shared + self.own_blocks

    @property
    def _next_new(self) -> int:
        return max(self._next, self.reached)

    def _sees(self, index: int, block: int) -> bool:
        return not self._window or block < self.prompt.blocks or block >= index - self._window

    def _pages_for(self, blocks: int) -> int:
        return min(blocks, self.prompt.blocks + self._window + 1) if self._window else blocks
