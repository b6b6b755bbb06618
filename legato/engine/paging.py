"""Decides which slots hold the KV cache's pages.

A slot takes pages as it grows. When none is free it preempts another slot, whose KV is later computed again
from its prompt and its frames. Admission keeps that rare: it counts each open slot, preempted or not, at its
present length and a little more.
"""

import logging
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from legato.contract.model import MemoryUse
from legato.engine.runner import Reservation, Runner
from legato.engine.slot import Slot
from legato.errors import OverloadedError

logger = logging.getLogger(__name__)

_HEADROOM = 64
"""Positions. Slots are of all ages, so while some use theirs up, others end and free all that they hold."""


@dataclass
class Allotment:
    """The outcome of sharing out the KV cache's pages for one call."""

    frames: dict[Slot, int] = field(default_factory=dict)
    """What each slot has the pages to make. One that must wait is absent."""
    preemptors: list[Slot] = field(default_factory=list)


class Paging:
    """Counts the KV cache's pages: it admits slots, lets them grow, and preempts them when none is free."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._free = runner.pages
        self._claims: OrderedDict[Slot, int] = OrderedDict()
        """The pages that admission counts for each open slot, in the order in which they are preempted."""
        self._claimed = 0

    def memory(self) -> MemoryUse:
        pages, page_bytes = self._runner.pages, self._runner.page_bytes
        return MemoryUse(min(self._claimed, pages) * page_bytes, pages * page_bytes)

    def admit(self, slot: Slot) -> None:
        self._claim(slot, slot.position)
        if self._claimed > self._runner.pages:
            self.remove(slot)
            raise OverloadedError("the talker's KV cache is full")

    def remove(self, slot: Slot) -> None:
        self._claimed -= self._claims.pop(slot)
        self._release(slot)

    def ended(self, slot: Slot) -> None:
        """Frees its pages. Its claim stays until it is closed, which keeps room for its turn's next."""
        self._release(slot)

    def allot(self, wanted: Mapping[Slot, int]) -> Allotment:
        """Pages for these numbers of frames, or for fewer. The first slot always gets some."""
        for slot in reversed(list(wanted)):
            self._claims.move_to_end(slot)
        allotment, growth = Allotment(), dict[Reservation, int]()
        for slot, frames in wanted.items():
            if (short := self._pages_for(slot.position + 1) - slot.pages - self._free) > 0:
                if not self._preempt(slot, short):
                    continue
                allotment.preemptors.append(slot)
            reach = min(slot.position + frames, slot.end, (slot.pages + self._free) * self._runner.page_size)
            if (more := self._pages_for(reach) - slot.pages) > 0:
                growth[slot.reservation] = more
                slot.pages += more
                self._free -= more
                self._claim(slot, reach)
            allotment.frames[slot] = reach - slot.position
        if growth:
            self._runner.grow(growth)
        return allotment

    def _preempt(self, slot: Slot, pages: int) -> bool:
        """Frees `pages` if it can: of the slots that have sat out longest, then of the less urgent ones."""
        victims = []
        for other in takewhile(lambda other: other is not slot, self._claims):
            if pages > 0 and other.pages:
                victims.append(other)
                pages -= other.pages
        if pages > 0:
            return False
        logger.debug("the KV cache is full: preempting %d segments", len(victims))
        for victim in victims:
            self._release(victim)
        return True

    def _release(self, slot: Slot) -> None:
        if slot.pages:
            self._runner.release(slot.reservation, slot.cached)
            self._free += slot.pages
            slot.forget_kv()

    def _claim(self, slot: Slot, positions: int) -> None:
        pages = self._pages_for(min(positions + _HEADROOM, slot.end))
        self._claimed += pages - self._claims.get(slot, 0)
        self._claims[slot] = pages

    def _pages_for(self, positions: int) -> int:
        return -(-positions // self._runner.page_size)
