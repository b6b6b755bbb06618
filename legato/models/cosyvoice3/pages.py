"""The free pages of the flow's cache, and the voice prompts that hold some. There are no tensors here."""

from collections.abc import Iterable

from legato.models.cosyvoice3.flow_prompt import FlowPrompt


class PagePool:
    """Hands out the pages of the flow's cache.

    A prompt that no segment uses keeps its pages until they are needed, so they count as available.
    """

    def __init__(self, size: int) -> None:
        self._free = list(reversed(range(size)))  # a stack: a CPU touches no more memory than it has needed
        self._idle: dict[str, FlowPrompt] = {}  # by key, the least recently used first
        self._idle_pages = 0

    @property
    def available(self) -> int:
        return len(self._free) + self._idle_pages

    def take(self) -> int:
        """Take a page, which must be `available`."""
        if not self._free:
            self.give_back(self.reclaim(next(iter(self._idle))).drop_pages())
        return self._free.pop()

    def give_back(self, pages: Iterable[int]) -> None:
        self._free += pages

    def keep(self, prompt: FlowPrompt) -> None:
        """Keep a prompt whose last segment has ended, if a later one could ask for it."""
        if prompt.key and prompt.pages:
            self._idle[prompt.key] = prompt
            self._idle_pages += len(prompt.pages)
        else:
            self.give_back(prompt.drop_pages())

    def find(self, key: str) -> FlowPrompt | None:
        return self._idle.get(key)

    def reclaim(self, key: str) -> FlowPrompt:
        """Take a kept prompt out of the pool, with its pages."""
        prompt = self._idle.pop(key)
        self._idle_pages -= len(prompt.pages)
        return prompt
