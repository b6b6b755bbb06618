"""Who holds which page of the flow's cache. Plain bookkeeping: no tensors."""

from collections import OrderedDict

from legato.errors import OverloadedError
from legato.models.cosyvoice3.flow_prompt import FlowPrompt

FEWEST_OWN_PAGES = 2
"""A block's own page, and the one before it, whose tails it continues."""
# A reservation is an estimate from the text. Newcomers leave this share of the pool to turns that have
# sounded: for a segment that outruns its estimate, or is longer than the one before it.
_HEADROOM = 0.05
_RETRY_AFTER_S = 1.0


class PagePool:
    """Free pages, and the prompts of recent voices, which stay until their pages are needed."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._free = list(reversed(range(size)))  # a stack: a CPU touches no more memory than it has needed
        self._prompts: OrderedDict[str, FlowPrompt] = OrderedDict()

    @property
    def available(self) -> int:
        idle = (prompt for prompt in self._prompts.values() if not prompt.users)
        return len(self._free) + sum(len(prompt.pages) for prompt in idle)

    def find(self, key: str) -> FlowPrompt | None:
        return self._prompts.get(key)

    def admit(self, key: str, prompt: FlowPrompt, own_pages: int, continues: bool) -> list[int]:
        """Hold the prompt's pages for one more segment, and reserve that segment's own.

        One that `continues` a turn takes what there is, as does one that has the pool to itself.
        """
        room = self.available - (0 if prompt.users else prompt.shared_blocks)
        if continues or self.available == self.size:
            own_pages = max(FEWEST_OWN_PAGES, min(own_pages, room))
        else:
            room -= int(_HEADROOM * self.size)
        if own_pages > room:
            raise OverloadedError("code2wav has no memory for another stream", retry_after_s=_RETRY_AFTER_S)
        prompt.users += 1
        prompt.pages += self.take(prompt.shared_blocks - len(prompt.pages))
        if key and prompt.pages:
            self._prompts[key] = prompt
            self._prompts.move_to_end(key)
        return self.take(own_pages)

    def leave(self, key: str, prompt: FlowPrompt, own_pages: list[int]) -> None:
        self._free += reversed(own_pages)
        prompt.users -= 1
        if not prompt.users and self._prompts.get(key) is not prompt:
            self._free += prompt.pages

    def take(self, count: int) -> list[int]:
        """That many must be `available`."""
        while len(self._free) < count:
            oldest = next(key for key, prompt in self._prompts.items() if not prompt.users)
            self._free += self._prompts.pop(oldest).pages
        return [self._free.pop() for _ in range(count)]
