"""Who holds which page of the flow's cache. Plain bookkeeping: no tensors."""

from collections import OrderedDict

from legato.errors import OverloadedError
from legato.models.cosyvoice3.flow_prompt import FlowPrompt

# A reservation is an estimate from the text. This share of the pool is kept for segments that outrun theirs.
_HEADROOM = 0.1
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

    def admit(self, key: str, prompt: FlowPrompt, own_pages: int) -> list[int]:
        """Hold the prompt's pages for one more stream, and reserve that stream's own."""
        shared = 0 if prompt.users else prompt.shared_blocks
        if self.available == self.size:
            own_pages = min(own_pages, self.size - shared)  # alone, a segment may try: it can end early
        elif shared + own_pages > self.available - int(_HEADROOM * self.size):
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
        if count > self.available:
            raise OverloadedError("code2wav ran out of memory in mid-segment", retry_after_s=_RETRY_AFTER_S)
        while len(self._free) < count:
            oldest = next(key for key, prompt in self._prompts.items() if not prompt.users)
            self._free += self._prompts.pop(oldest).pages
        return [self._free.pop() for _ in range(count)]
