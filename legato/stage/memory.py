"""Who gets a model's memory when there is too little.

A listener's turn that has begun keeps its last slot until it opens the next, so no new turn can take its
memory between segments. If the next needs more than there is, new turns are refused until it has it.
"""

from collections.abc import Collection
from typing import Any

from legato.stage.call import Call


class Slots:
    """Decides when a call's slot is closed, and which calls may open one. `calls` is a live view."""

    def __init__(self, calls: Collection[Call]) -> None:
        self._calls = calls
        self.to_close: list[tuple[str, Any]] = []
        """Slots, after their models' ids. The model's thread closes them before its next step."""
        self.waiting: set[Call] = set()
        """They sit out until some memory has been freed."""
        self._owed: set[Call] = set()

    @property
    def in_use(self) -> bool:
        return bool(self.to_close) or any(call.slot is not None for call in self._calls)

    def may_open(self, call: Call) -> bool:
        return call.owed_memory or not self._owed

    def opened(self, call: Call) -> None:
        call.between_segments = False
        self._owed.discard(call)

    def finished(self, call: Call) -> None:
        if call.owed_memory and not self.waiting:
            call.between_segments = True
        else:
            self._give_up(call)

    def wait(self, call: Call) -> None:
        """A kept slot makes no audio, so it goes to a turn that needs it now: two turns that each waited for
        the other's would wait for ever."""
        call.between_segments = False
        self.waiting.add(call)
        self._owed.add(call)
        if keepers := [other for other in self._calls if other.between_segments]:
            self._give_up(max(keepers, key=lambda keeper: keeper.due_at))

    def release(self, call: Call) -> None:
        if call.slot is not None:
            self.to_close.append((call.model_id, call.slot))
        call.slot, call.between_segments = None, False

    def forget(self, call: Call) -> None:
        self.waiting.discard(call)
        self._owed.discard(call)

    def _give_up(self, call: Call) -> None:
        self.release(call)
        if call.owed_memory:
            self._owed.add(call)
