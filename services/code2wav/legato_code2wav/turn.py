"""One turn in code2wav: chunks in, PCM out."""

from dataclasses import replace
from typing import Any, NamedTuple

from legato.contract.decoder import Decoder, DecodeRequest
from legato.contract.frames import Frames
from legato.errors import InvalidRequestError
from legato.stage.turn import StageTurn
from legato.streaming.costs import SLICE_S
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

_SAMPLE_BYTES = 2


class Piece(NamedTuple):
    """The part of a chunk that goes into one step."""

    frames: Frames
    last: bool


class Played(NamedTuple):
    pcm: bytes
    finished: bool
    wanted: int


class DecoderTurn(StageTurn):
    """The other end of the gateway's `DecoderCall`."""

    def __init__(self, opening: pb.Open, decoder: Decoder[Any]) -> None:
        super().__init__(opening)
        self.prefill_s = 0.0  # a decoder has no prefill that grows with the text
        self._decoder, self._spec = decoder, decoder.spec
        self._segment: pb.DecodeSegment | None = None
        self._pending = self._spec.no_frames()
        self._received = 0
        self._last = False
        self._in_chunk = False
        self._wanted = 0
        self._position = 0  # of the next sample that the slot will give
        self._owed_from = 0  # the gateway holds the samples before this

    def receive(self, command: pb.Command) -> None:
        match command.WhichOneof("message"):
            case "decode":
                self._begin(command.decode)
            case "chunk":
                self._take(command.chunk)
            case other:
                raise InvalidRequestError(f"expected a segment or a chunk, not `{other}`")
        self._update_ready()

    def _begin(self, segment: pb.DecodeSegment) -> None:
        if self._segment is not None:
            raise InvalidRequestError(f"segment {self._segment.segment} has not finished")
        if segment.seed >= 2**63:
            raise InvalidRequestError("a segment's seed must be below 2**63")
        self._segment, self._received, self._owed_from, self._wanted, self._last = segment, 0, 0, 0, False
        self._open(segment, first_frame=0)

    def _open(self, segment: pb.DecodeSegment, first_frame: int) -> None:
        request = DecodeRequest(segment.seed, self.voice, first_frame, segment.expected_frames)
        # Read when the slot is opened, because until then another turn may be given the memory.
        self.opener = lambda: self._decoder.open(replace(request, continues=self.between_segments))
        self._position = round(first_frame * self._spec.samples_per_frame)

    def _take(self, chunk: pb.Chunk) -> None:
        if self._segment is None or chunk.segment != self._segment.segment or self._in_chunk:
            raise InvalidRequestError(
                "a chunk must belong to the open segment, and wait for the last one's reply"
            )
        self.take_pace(chunk.pace)
        frames = wire.unpack_frames(chunk.frames, self._spec)
        self._pending = frames
        if chunk.frame_offset != self._received:
            self._pending = Frames.join([self._rebuild(self._segment, chunk), frames])
        if chunk.sample_offset < self._position:
            raise InvalidRequestError(f"sample {chunk.sample_offset} lies before what can still be decoded")
        self._received, self._owed_from = chunk.frame_offset + len(frames), chunk.sample_offset
        self._last, self._in_chunk = chunk.last, True

    def _rebuild(self, segment: pb.DecodeSegment, chunk: pb.Chunk) -> Frames:
        """Take over in mid-segment. Returns the left context, which is decoded again and not sent."""
        if self._received:
            raise InvalidRequestError(f"expected frame {self._received}, not {chunk.frame_offset}")
        context, reach = wire.unpack_frames(chunk.left_context, self._spec), self._spec.reach
        needed = chunk.frame_offset if reach is None else min(reach, chunk.frame_offset)
        if not needed <= len(context) <= chunk.frame_offset:
            raise InvalidRequestError(
                f"taking over needs {needed} frames of left context, not {len(context)}"
            )
        if needed < chunk.frame_offset:
            self._open(segment, chunk.frame_offset - needed)
        return context[len(context) - needed :]

    def work(self, audio_s: float) -> Piece:
        spec, frames = self._spec, round(audio_s / self._spec.frame_s)
        if self._wanted:
            size = spec.whole_blocks(frames, self._wanted)
        else:  # a slot not yet opened cannot say where its blocks end
            size = spec.lookahead + spec.whole_blocks(frames, spec.alignment)
        if len(self._pending) - size < min(spec.alignment + spec.lookahead, SLICE_S / spec.frame_s):
            size = len(self._pending)  # too few would be left to be worth a step
        return Piece(self._pending[:size], self._last and size == len(self._pending))

    def accept(self, work: Piece | None, result: Played) -> tuple[float, bool]:
        assert self._segment is not None
        if self.opener is not None:
            return 0.0, False  # a take-over replaced the slot while it ran
        if work is None:
            self._wanted = result.wanted
            self._update_ready()
            return 0.0, False
        samples = len(result.pcm) // _SAMPLE_BYTES
        pcm = result.pcm[max(0, self._owed_from - self._position) * _SAMPLE_BYTES :]
        self._position += samples
        self._pending, self._wanted = self._pending[len(work.frames) :], result.wanted
        idle = not len(self._pending) and not self._last and result.wanted > 0
        done = self._in_chunk and (result.finished or idle)
        if pcm or done:
            decoded = pb.Decoded(
                segment=self._segment.segment,
                sample_offset=self._owed_from,
                pcm=pcm,
                chunk_done=done,
                wanted_frames=result.wanted,
            )
            self.reply(decoded=decoded)
            self._owed_from += len(pcm) // _SAMPLE_BYTES
            self.advance(len(pcm) / _SAMPLE_BYTES / self._spec.sample_rate)
        self._in_chunk &= not done
        if result.finished:
            self._segment = None
        self._update_ready()
        return samples / self._spec.sample_rate, result.finished

    def _update_ready(self) -> None:
        busy = self._segment is not None and (self._in_chunk or not (self._wanted or self.opener))
        self.set_ready(max(1, len(self._pending)) * self._spec.frame_s if busy else 0.0)
