"""Reads a stream's text as it arrives, and hands it out a segment at a time."""

from collections.abc import Mapping

from legato.contract.capabilities import Capabilities
from legato.text.segment import Segment
from legato.text.segmenter import Segmenter


class Reader:
    def __init__(
        self,
        capabilities: Capabilities,
        *,
        split: str = "auto",
        verbatim: bool = False,
        language: str = "",
        lexicon: Mapping[str, str] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        needs = capabilities.text
        verbatim |= any(condition.holds(options or {}) for condition in needs.verbatim_when)
        if split == "auto" and any(condition.holds(options or {}) for condition in needs.whole_when):
            split = "none"
        tags = (*capabilities.tags, *needs.tags, *needs.speakers)
        language = language or capabilities.language
        self._settings = capabilities.max_segment_chars, split, not verbatim, language, tags
        self._segmenter = Segmenter(*self._settings)

    @property
    def pending_chars(self) -> int:
        return self._segmenter.pending_chars

    def push(self, text: str) -> None:
        self._segmenter.push(text)

    def flush(self) -> None:
        self._segmenter.flush()

    def discard(self) -> None:
        """Drop the text that has not been handed out."""
        self._segmenter = Segmenter(*self._settings)

    def pop(self) -> Segment | None:
        return None if (text := self._segmenter.pop()) is None else Segment(text)
