"""Chooses the blocks that each step solves, and gives them pages. There are no tensors here.

A page is taken when its block is solved, and a segment's pages are freed with its last block. When the
step's most urgent segment finds too few free, it preempts others. A block depends only on the voice and the
tokens, so a preempted segment solves its blocks again, unheard, and then goes on with the same sound.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from legato.contract.decoder import DecodeRequest
from legato.errors import InvalidRequestError, OverloadedError
from legato.models.cosyvoice3.flow_prompt import FlowPrompt
from legato.models.cosyvoice3.flow_segment import Block, FlowSegment
from legato.models.cosyvoice3.pages import PagePool

_RETRY_AFTER_S = 1.0
_CLAIMED_SHARE = 0.55
"""Segments in progress are on average half done. Counting a young one by its present pages would let a burst
of them in, which would then outgrow the cache together and preempt each other without end."""


class Row(NamedTuple):
    segment: FlowSegment
    block: Block


class FlowScheduler:
    """Admits segments to the flow's cache, plans each step's passes, and preempts when pages run out."""

    def __init__(self, pages: int, max_rows: int, first_block_tokens: int, window: int = 0) -> None:
        """`window` is the number of earlier blocks, beyond the prompt's, that a block sees; 0 means all."""
        self.pages = pages
        self._max_rows, self._first_block_tokens, self._window = max_rows, first_block_tokens, window
        self._pool = PagePool(pages)
        self._segments: dict[FlowSegment, None] = {}  # those with blocks still to solve, in order of arrival

    @property
    def pages_used(self) -> int:
        return self.pages - self._pool.available

    def open(self, request: DecodeRequest) -> FlowSegment:
        """Start a segment. It takes no page yet."""
        key, prompts = request.voice.key, self._prompts()
        prompt = (
            next((prompt for prompt in prompts if key and prompt.key == key), None)
            or self._pool.find(key)
            or FlowPrompt.of(request.voice, self._first_block_tokens)
        )
        segment = FlowSegment(prompt, self._window, request.expected_frames)
        # The estimate may be too long, so a turn that has sounded goes on until it is certain not to fit.
        self._check_fits(segment, 1 if request.continues else max(1, request.expected_frames))
        if not request.continues:
            shared = sum(each.shared_blocks for each in {*prompts, prompt})
            if shared + sum(_claim(each) for each in (*self._segments, segment)) > self.pages:
                raise OverloadedError(
                    "code2wav has no memory for another segment", retry_after_s=_RETRY_AFTER_S
                )
        if self._pool.find(key):
            self._pool.reclaim(key)
        prompt.users += 1
        self._segments[segment] = None
        return segment

    def feed(self, segment: FlowSegment, tokens: list[int], last: bool) -> None:
        """Raises `InvalidRequestError`, and takes no token, if the whole cache could not hold them."""
        self._check_fits(segment, len(tokens))
        segment.feed(tokens, last)
        if segment.solved:
            self.close(segment)

    def plan(self, segments: Sequence[FlowSegment]) -> list[list[Row]]:
        """The passes of the flow for one step. The caller must run them all, in order, before the next step.

        `segments` come most urgent first. The first that is ready always solves a block that is new to it, so
        no order of steps can go round in circles. That takes one pass, unless it has been preempted.
        """
        ready = [segment for segment in segments if segment.ready]
        if not ready:
            return []
        first, reached = ready[0], ready[0].reached
        victims = self._victims(first, ready)
        while self._pool.available < first.pages_short:
            self._pool.give_back(next(victims).drop_pages())
        passes = []
        while first.reached == reached:
            passes.append(self._fill_pass(ready))
            # A pass writes all its pages before it reads any, so it cannot reuse those that it frees.
            for segment in ready:
                self._pool.give_back(segment.drop_pages_behind_window())
                if segment.solved:
                    self.close(segment)
        return passes

    def close(self, segment: FlowSegment) -> None:
        """Free a segment's pages, if it still has any."""
        if segment in self._segments:
            del self._segments[segment]
            self._pool.give_back(segment.drop_pages())
            segment.prompt.users -= 1
            if not segment.prompt.users:
                self._pool.keep(segment.prompt)

    def _fill_pass(self, segments: list[FlowSegment]) -> list[Row]:
        """A block for each segment that has one, then more for those with a backlog, while rows are left."""
        rows: list[Row] = []

        def add(segment: FlowSegment) -> bool:
            fits = (
                len(rows) < self._max_rows and segment.ready and segment.pages_short <= self._pool.available
            )
            if fits:
                rows.append(Row(segment, segment.next_block(self._pool.take())))
            return fits

        while segments[0].catching_up and add(segments[0]):
            pass
        while segments:
            # Someone is waiting for a segment's first audio, so its further blocks do not lengthen the pass.
            segments = [segment for segment in segments if add(segment) and not rows[-1].block.starts_audio]
        return rows

    def _victims(
        self, urgent: FlowSegment, step: Sequence[FlowSegment]
    ) -> Iterator[FlowSegment | FlowPrompt]:
        """Who gives up pages, in order: segments outside the step first, and the cheapest to solve again."""
        others = (segment for segment in self._segments if segment is not urgent)
        yield from sorted(others, key=lambda segment: (segment in step, segment.own_blocks))
        yield from (prompt for prompt in self._prompts() if prompt is not urgent.prompt)

    def _prompts(self) -> list[FlowPrompt]:
        return list(dict.fromkeys(segment.prompt for segment in self._segments))

    def _check_fits(self, segment: FlowSegment, more_tokens: int) -> None:
        if (needed := segment.pages_to_hold(more_tokens)) > self.pages:
            raise InvalidRequestError(
                f"this sentence and its voice's reference need {needed} s of code2wav's cache, which holds "
                f"{self.pages} s: use a shorter reference or shorter sentences, or raise that stage's "
                "gpu_memory_utilization or kv_cache_memory_bytes"
            )


def _claim(segment: FlowSegment) -> float:
    """The pages that admission counts a segment as holding."""
    return max(segment.own_pages_needed, _CLAIMED_SHARE * segment.own_pages_expected)
