"""Shortens the talker's long pauses, as the model's makers do."""

from collections.abc import Iterable

SILENT_TOKENS = frozenset({1, 2, 28, 29, 55, 248, 494, 2241, 2242, 2322, 2323})
LONGEST_RUN = 5


class SilenceFilter:
    """Drops the end of each long run of silent tokens.

    It belongs to the decoder because the talker needs every token back in order to resume.
    """

    def __init__(self) -> None:
        self._run = 0

    def __call__(self, tokens: Iterable[int]) -> list[int]:
        kept = []
        for token in tokens:
            self._run = self._run + 1 if token in SILENT_TOKENS else 0
            if self._run <= LONGEST_RUN:
                kept.append(token)
        return kept
