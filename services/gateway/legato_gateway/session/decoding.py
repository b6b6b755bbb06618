"""A turn's side of its lease on code2wav: chunks out, one at a time, and audio back."""

import math
import time

from legato.errors import SynthesisError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.lease import Lease
from legato_gateway.session.backlog import SegmentWork
from legato_gateway.session.state import StreamState


class Decoding:
    def __init__(self, stream: StreamState, lease: Lease, first_frames: int) -> None:
        self._stream, self._spec, self.lease = stream, stream.model.spec, lease
        self.wanted = self._first_frames = first_frames
        """The fewest further frames that could release audio."""
        self.sent_at: float | None = None
        """Of the chunk in flight."""
        self._work: SegmentWork | None = None
        self._end, self._last = 0, False
        self._context: int | None = None

    def forget(self) -> None:
        """The replica is new, so the segment is announced again, and the next chunk rebuilds its state."""
        self._work = self.sent_at = None

    def announce(self, work: SegmentWork) -> None:
        if work is self._work:
            return
        self._work, self._context = work, self._spec.reach
        frames = len(work.frames)
        expected = frames if work.finish else max(frames, math.ceil(work.expected_s / self._spec.frame_s))
        self.lease.send(decode=pb.DecodeSegment(segment=work.index, seed=work.seed, expected_frames=expected))

    def send(self, work: SegmentWork, frames: int, pace: pb.Pace) -> None:
        start, end = work.decoded, work.decoded + frames
        self._end, self._last, self.sent_at = (
            end,
            bool(work.finish) and end == len(work.frames),
            time.monotonic(),
        )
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
        self.lease.send(chunk=chunk)
        self._context = self._stream.plan.chunks.left_context_frames
        metrics.CHUNK.observe(frames * self._spec.frame_s)

    def take(self, decoded: pb.Decoded) -> SegmentWork:
        """Returns the segment that the audio belongs to."""
        work, (samples, odd) = self._work, divmod(len(decoded.pcm), 2)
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
