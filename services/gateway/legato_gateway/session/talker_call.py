"""A turn's call to the talker: segments and credit go out, and frames come back."""

import asyncio
import json

from legato.contract.frames import Frames
from legato.contract.talker import TextTiming
from legato.errors import SynthesisError
from legato.text.length import weight
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.replica import Replica
from legato_gateway.session.backlog import SegmentWork
from legato_gateway.session.stage_call import StageCall
from legato_gateway.session.state import UtteranceState


class TalkerCall(StageCall):
    """The talker speaks one segment at a time, and makes no more frames than it has credit for."""

    stage = "talker"

    def __init__(self, state: UtteranceState, wakeup: asyncio.Event) -> None:
        super().__init__(state, state.voice.talker, wakeup)
        self._work: SegmentWork | None = None
        self._granted = 0
        self._told_playing = False

    @property
    def unspent(self) -> int:
        return max(0, self._granted - len(self._work.frames)) if self._work else 0

    @property
    def busy(self) -> bool:
        return self._work is not None

    def open(self, replica: Replica, opening: pb.Open) -> None:
        """The next credit begins its segment again, from the frames so far."""
        super().open(replica, opening)
        self._work = None

    def needs_update(self, work: SegmentWork, frames: int, playing: bool) -> bool:
        return work is not self._work or frames > self.unspent or playing != self._told_playing

    def give_credit(self, work: SegmentWork, frames: int, spare_frames: int, pace: pb.Pace) -> None:
        """Let the talker make this many more frames."""
        made, least = (
            len(work.frames),
            0 if work is self._work else 1,
        )  # a segment cannot begin without credit
        self._granted, self._told_playing = made + max(frames, least), pace.playing
        credit = pb.Credit(
            segment=work.index, frames=self._granted, spare_frames=made + spare_frames, pace=pace
        )
        if work is self._work:
            self._send(credit=credit)
        else:
            self._work = work
            self._send(talk=self._request(work, credit))

    def take(self, spoken: pb.Spoken) -> None:
        state, work = self._state, self._work
        if work is None or (spoken.segment, spoken.frame_offset) != (work.index, len(work.frames)):
            raise SynthesisError("the talker sent frames out of order")
        work.frames = Frames.join([work.frames, wire.unpack_frames(spoken.frames, state.model.spec)])
        work.finish = spoken.finish
        if state.options.word_timestamps and not work.timings:
            work.timings = tuple(
                TextTiming(t.text_start, t.text_end, t.start_frame, t.end_frame) for t in spoken.timings
            )
        if not work.finish:
            return
        self._work = None
        if not len(work.frames):
            raise SynthesisError(f"the talker made nothing of segment {work.index}")
        if work.finish == pb.FINISH_STOPPED:
            spoken_s = len(work.frames) * state.model.spec.frame_s * state.talker_speed
            state.model.rate.learn(weight(work.segment.text), spoken_s)

    def _request(self, work: SegmentWork, credit: pb.Credit) -> pb.TalkSegment:
        state, options = self._state, self._state.options
        return pb.TalkSegment(
            credit=credit,
            text=work.segment.text,
            seed=work.seed,
            stream_seed=state.seed % 2**63,
            instructions=options.instructions,
            language=options.language,
            verbatim=not options.normalize,
            speed=state.talker_speed,
            max_frames=options.max_new_tokens,
            params_json=json.dumps(dict(options.extra_params)),
            expected_s=work.expected_s,
            resume=wire.pack_frames(work.frames),
        )
