"""Where a segment is cut for the flow. The cuts depend on the settings alone, never on how frames arrive."""

from dataclasses import dataclass
from itertools import pairwise

MEL_PER_CODE = 43 / 25
_MARGIN = 16
"""Mel frames that a window solves beyond those it keeps: the flow takes its edge for the speech's end."""


def mel_frames(codes: int) -> int:
    return codes * 43 // 25


@dataclass(frozen=True)
class Window:
    """A part of a segment that the flow solves in one go."""

    codes: int
    """It is solved from the segment's first `codes` codes."""
    mel_end: int
    """The mel up to this frame is then final."""
    last: bool = False


@dataclass(frozen=True)
class WindowPlan:
    """Says where each window of a segment ends."""

    chunks: tuple[int, ...]
    """Codes' worth of audio that each window releases; the last repeats. Empty for whole segments."""
    vocoder_reach: int

    @property
    def lookahead(self) -> int:
        """Codes that a window needs beyond the audio that it releases."""
        return -(-(self.vocoder_reach + _MARGIN) * 25 // 43) if self.chunks else 0

    def planned(self, index: int) -> Window | None:
        """The window with this index in a segment that goes on beyond it."""
        if not self.chunks:
            return None
        heard = sum(self.chunks[: index + 1]) + self.chunks[-1] * max(0, index + 1 - len(self.chunks))
        return Window(heard + self.lookahead, mel_frames(heard) + self.vocoder_reach)

    def ready(self, index: int, codes: int, ended: bool) -> Window | None:
        """The window with this index, if `codes` codes decide it."""
        window = self.planned(index)
        # Even once the end is known: a slot that learnt of it later would have run this window already.
        if window is not None and window.codes <= codes:
            return window
        return Window(codes, mel_frames(codes), last=True) if ended else None

    @property
    def most_new_frames(self) -> int | None:
        """The most mel frames that one window solves, unless segments are whole."""
        return mel_frames(max(self.chunks) + self.lookahead) + 1 if self.chunks else None

    def vocoder_spans(self) -> list[int]:
        """How many mel frames the vocoder reads after each of the planned windows."""
        ends = [window.mel_end for index in range(len(self.chunks)) if (window := self.planned(index))]
        return [end - max(0, before - 2 * self.vocoder_reach) for before, end in pairwise([0, *ends])]
