"""A turn's call to code2wav: chunks go out, and audio comes back."""

import asyncio
import math
import time

from legato.errors import SynthesisError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.replica import Replica
from legato_gateway.session.backlog import SegmentWork
from legato_gateway.session.stage_call import StageCall
from legato_gateway.session.state import UtteranceState


class DecoderCall(StageCall):
    """Code2wav has one chunk of a turn at a time."""

    stage = "code2wav"

    def __init__(self, state: UtteranceState, wakeup: asyncio.Event, first_frames: int) -> None:
        super().__init__(state, state.voice.decoder, wakeup)
        self.wanted = self._first_frames = first_frames
        """The fewest further frames that could release audio."""
        self.sent_at: float | None = None
        """When the chunk that is in flight was sent."""
        self._work: SegmentWork | None = None
        self._end, self._last = 0, False
        self._context: int | None = None

    @property
    def busy(self) -> bool:
        return self._work is not None and not self._work.complete

    def open(self, replica: Replica, opening: pb.Open) -> None:
        """The segment is announced again, and the next chunk rebuilds its state from the left context."""
        super().open(replica, opening)
        self._work = self.sent_at = None

    def announce(self, work: SegmentWork) -> None:
        if work is self._work:
            return
        self._work, self._context = work, self._spec.reach
        frames = len(work.frames)
        expected = frames if work.finish else max(frames, math.ceil(work.expected_s / self._spec.frame_s))
        self._send(decode=pb.DecodeSegment(segment=work.index, seed=work.seed, expected_frames=expected))

    def decode(self, work: SegmentWork, frames: int, pace: pb.Pace) -> None:
        """Send the segment's next frames as a chunk."""
        self.announce(work)
        start, end = work.decoded, work.decoded + frames
        self._end = end
        self._last = bool(work.finish) and end == len(work.frames)
        self.sent_at = time.monotonic()
        # A context of None is the whole segment so far.
        context = work.frames[0 if self._context is None else max(0, start - self._context) : start]
        chunk = pb.Chunk(
            segment=work.index,
            frame_offset=start,
            left_context=wire.pack_frames(context),
            frames=wire.pack_frames(work.frames[start:end]),
            last=self._last,
            sample_offset=work.samples,
            pace=pace,
        )
        self._send(chunk=chunk)
        self._context = self._state.plan.chunks.left_context_frames
        metrics.CHUNK.observe(frames * self._spec.frame_s)

    def take(self, decoded: pb.Decoded, pcm_bytes: int) -> SegmentWork:
        """Returns the segment that the audio belongs to."""
        work, (samples, odd) = self._work, divmod(pcm_bytes, 2)
        if work is None or odd or (decoded.segment, decoded.sample_offset) != (work.index, work.samples):
            raise SynthesisError("code2wav sent audio out of order")
        work.samples += samples
        self.wanted = max(1, decoded.wanted_frames)
        if decoded.chunk_done:
            work.decoded, work.complete, self.sent_at = self._end, self._last, None
        if work.complete:
            self.wanted = self._first_frames
            if not work.samples:
                raise SynthesisError(f"code2wav made nothing of segment {work.index}")
        return work
