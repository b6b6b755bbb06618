"""A turn's segments on their way through the two stages."""

from collections import deque
from dataclasses import dataclass, replace

from legato.contract.frames import Frames
from legato.contract.talker import TextTiming
from legato.streaming.pacer import Progress
from legato.text.length import weight
from legato.text.segment import Segment
from legato.v1 import stages_pb2 as pb
from legato_gateway.request import Flushed
from legato_gateway.session.state import UtteranceState

_LEAST_LEFT_S = 0.5  # of a segment that has outrun its estimate


@dataclass(eq=False)
class SegmentWork:
    """One segment, and how far each stage has got with it."""

    index: int
    segment: Segment
    seed: int
    expected_s: float
    frames: Frames
    """All that the talker has made, kept so that either stage can be replaced."""
    timings: tuple[TextTiming, ...] = ()
    finish: int = pb.FINISH_UNSPECIFIED
    decoded: int = 0
    """The number of frames that code2wav has answered."""
    samples: int = 0
    complete: bool = False
    """All its audio is made."""


class Backlog:
    """A turn's segments and flushes, from the one being decoded to the one being spoken by the talker."""

    def __init__(self, state: UtteranceState) -> None:
        self._state, self._spec = state, state.model.spec
        self.items: deque[SegmentWork | Flushed] = deque()

    @property
    def untalked(self) -> SegmentWork | None:
        last = self.items[-1] if self.items else None
        return last if isinstance(last, SegmentWork) and not last.finish else None

    @property
    def undecoded(self) -> SegmentWork | None:
        first = self.items[0] if self.items else None
        return first if isinstance(first, SegmentWork) and not first.complete else None

    def add(self, segment: Segment) -> None:
        state = self._state
        # Whether a pause comes apart from its sentence is down to timing, so it must not use up a seed.
        seed = 0 if segment.is_pause else state.next_seed()
        work = SegmentWork(
            state.segments, segment, seed, state.expected_s(weight(segment.text)), self._spec.no_frames()
        )
        if not segment.text:
            work.finish, work.complete = pb.FINISH_STOPPED, True
        state.segments += 1
        self.items.append(work)

    def join_pause(self, pause: Segment) -> bool:
        """Make it the ending of the last segment, unless that has gone out."""
        if not self.items or not isinstance(last := self.items[-1], SegmentWork):
            return False
        last.segment = replace(last.segment, ending=pause.ending, break_s=pause.break_s)
        return True

    def progress(self, slack_s: float | None, wanted: int) -> Progress:
        frame_s, undecoded, undecoded_s = self._spec.frame_s, 0, 0.0
        for work in self.items:
            if isinstance(work, SegmentWork) and not work.complete:
                undecoded += len(work.frames) - work.decoded
                undecoded_s += max(0.0, len(work.frames) * frame_s - work.samples / self._spec.sample_rate)
        untalked_s = self._state.expected_s(self._state.inbox.pending_chars)
        if talking := self.untalked:
            untalked_s += max(talking.expected_s - len(talking.frames) * frame_s, _LEAST_LEFT_S)
        whole_s = self._next_segment_s() if self._spec.whole_segments else 0.0
        return Progress(slack_s, len(self.items), undecoded, undecoded_s, untalked_s, wanted, whole_s)

    def _next_segment_s(self) -> float:
        """The length of the first segment that is not yet decoded, or 0 if its text has not come."""
        for work in self.items:
            if isinstance(work, SegmentWork) and not work.complete:
                return len(work.frames) * self._spec.frame_s if work.finish else work.expected_s
        following = self._state.inbox.peek()
        return self._state.expected_s(weight(following.text)) if isinstance(following, Segment) else 0.0
