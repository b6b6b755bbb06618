"""Who gets a model's memory when there is too little.

A listener's turn that has begun keeps its last slot until it opens the next, so no new turn can take its
memory between segments. If the next needs more than there is, new turns are refused until it has it.
"""

from collections.abc import Collection
from typing import Any

from legato.stage.turn import StageTurn


class Slots:
    """Decides when a turn's slot is closed, and which turns may open one. `turns` is a live view."""

    def __init__(self, turns: Collection[StageTurn]) -> None:
        self._turns = turns
        self.to_close: list[tuple[str, Any]] = []
        """Slots, after their models' ids. The model's thread closes them before its next step."""
        self.waiting: set[StageTurn] = set()
        """They sit out until some memory has been freed."""
        self._owed: set[StageTurn] = set()

    @property
    def in_use(self) -> bool:
        return bool(self.to_close) or any(turn.slot is not None for turn in self._turns)

    def may_open(self, turn: StageTurn) -> bool:
        return turn.owed_memory or not self._owed

    def opened(self, turn: StageTurn) -> None:
        turn.between_segments = False
        self._owed.discard(turn)

    def finished(self, turn: StageTurn) -> None:
        if turn.owed_memory and not self.waiting:
            turn.between_segments = True
        else:
            self._give_up(turn)

    def wait(self, turn: StageTurn) -> None:
        """A kept slot makes no audio, so it goes to a turn that needs it now: two turns that each waited for
        the other's would wait for ever."""
        turn.between_segments = False
        self.waiting.add(turn)
        self._owed.add(turn)
        if keepers := [other for other in self._turns if other.between_segments]:
            self._give_up(max(keepers, key=lambda keeper: keeper.due_at))

    def release(self, turn: StageTurn) -> None:
        if turn.slot is not None:
            self.to_close.append((turn.model_id, turn.slot))
        turn.slot, turn.between_segments = None, False

    def forget(self, turn: StageTurn) -> None:
        self.waiting.discard(turn)
        self._owed.discard(turn)

    def _give_up(self, turn: StageTurn) -> None:
        self.release(turn)
        if turn.owed_memory:
            self._owed.add(turn)
