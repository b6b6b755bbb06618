"""The reader, for callers that want a segment's text alone."""

from collections.abc import Sequence

from legato.contract.capabilities import Capabilities
from legato.contract.text import TextNeeds
from legato.text.reader import Reader


class Segmenter:
    def __init__(
        self, max_chars: int, split: str, normalize: bool, language: str, tags: Sequence[str]
    ) -> None:
        model = Capabilities(max_chars, language=language, text=TextNeeds(tags=tuple(tags)))
        self._reader = Reader(model, split=split, verbatim=not normalize)
        self.push, self.flush = self._reader.push, self._reader.flush

    @property
    def pending_chars(self) -> int:
        return self._reader.pending_chars

    def pop(self) -> str | None:
        return next((segment.text for segment in iter(self._reader.pop, None) if not segment.is_pause), None)
