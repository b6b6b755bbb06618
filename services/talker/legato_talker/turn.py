"""One turn in the talker: text in, frames out as far as its credit goes."""

import asyncio
import time
from dataclasses import asdict
from functools import partial
from typing import Any

from legato.contract.frames import Frames, FrameSpec
from legato.contract.talker import Finish, Spoken, Talker, TalkRequest, TextTiming
from legato.errors import InvalidRequestError
from legato.stage.turn import StageTurn, seconds
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

_FINISH = {None: pb.FINISH_UNSPECIFIED, Finish.STOPPED: pb.FINISH_STOPPED, Finish.CAPPED: pb.FINISH_CAPPED}
_MESSAGE_S = 1.0
"""Without a deadline, frames are sent when the credit is spent, or when this much has gathered."""


class TalkerTurn(StageTurn):
    """The other end of the gateway's `TalkerCall`."""

    def __init__(self, opening: pb.Open, talker: Talker[Any, Any], spec: FrameSpec) -> None:
        super().__init__(opening)
        self._talker, self._spec = talker, spec
        self._segment: int | None = None
        self._prompting: asyncio.Task[None] | None = None
        self._made = 0
        self._credit = self._spare_credit = 0
        self._unsent: list[Frames] = []
        self._unsent_timings: tuple[TextTiming, ...] = ()

    def receive(self, command: pb.Command) -> None:
        match command.WhichOneof("message"):
            case "talk":
                self._begin(command.talk)
            case "credit":
                self._extend(command.credit)
            case other:
                raise InvalidRequestError(f"expected a segment or a credit, not `{other}`")

    def close(self) -> None:
        if self._prompting:
            self._prompting.cancel()

    def _begin(self, segment: pb.TalkSegment) -> None:
        if self._segment is not None:
            raise InvalidRequestError(f"segment {self._segment} has not finished")
        if not 0.25 <= segment.speed <= 4 or max(segment.seed, segment.stream_seed) >= 2**63:
            raise InvalidRequestError("a segment needs a speed of 0.25 to 4 and a seed below 2**63")
        if len(segment.text) > 4 * self._talker.capabilities.max_segment_chars:
            raise InvalidRequestError("the segment's text is too long for this model")
        if segment.credit.frames <= len(resume := wire.unpack_frames(segment.resume, self._spec)):
            raise InvalidRequestError("a segment needs credit for one more frame than it has")
        request = TalkRequest(
            text=segment.text,
            seed=segment.seed,
            stream_seed=segment.stream_seed,
            voice=self.voice,
            instructions=segment.instructions,
            speed=segment.speed,
            max_frames=segment.max_frames or None,
            params=wire.unpack_json(segment.params_json),
            resume=resume if len(resume) else None,
            language=segment.language,
            verbatim=segment.verbatim,
        )
        self.take_pace(segment.credit.pace)
        self.prefill_s = seconds(segment.expected_s)
        self._segment, self._made, self._credit = segment.credit.segment, len(resume), segment.credit.frames
        self._spare_credit = segment.credit.spare_frames
        self._prompting = asyncio.create_task(self._prompt(request))

    async def _prompt(self, request: TalkRequest) -> None:
        try:
            self.opener = partial(self._talker.open, await asyncio.to_thread(self._talker.prompt, request))
        except Exception as error:
            self.fail(error)
        else:
            self._prompting = None
            self._update_ready()

    def _extend(self, credit: pb.Credit) -> None:
        if credit.segment != self._segment:
            return  # it crossed the segment's last frames on the wire
        self._credit = max(self._credit, credit.frames)
        self._spare_credit = max(self._spare_credit, credit.spare_frames)
        self.take_pace(credit.pace)
        if self._unsent and self._made >= self._credit:
            self._send(None)  # made on spare credit, and now needed
        self._update_ready()

    def work(self, audio_s: float) -> int:
        return max(1, round(audio_s / self._spec.frame_s))

    def accept(self, work: int, result: Spoken) -> tuple[float, bool]:
        self._made += len(result.frames)
        self._unsent_timings += result.timings
        if len(result.frames):
            self._unsent.append(result.frames)
        # With slack to spare, frames travel together: a message for each would swamp the gateway.
        now, unsent_s = time.monotonic(), sum(map(len, self._unsent)) * self._spec.frame_s
        slack_after_next_step_s = self.slack(now) - (now - self.served_at)
        worth_sending = unsent_s >= (slack_after_next_step_s if self.playing else _MESSAGE_S)
        awaited = self._made - len(result.frames) < self._credit <= self._made
        if result.finish or (self._unsent and (worth_sending or awaited)):
            self._send(result.finish)
        self._update_ready()
        return len(result.frames) * self._spec.frame_s, result.finish is not None

    def _send(self, finish: Finish | None) -> None:
        frames = Frames.join(self._unsent or [self._spec.no_frames()])
        spoken = pb.Spoken(
            segment=self._segment,
            frame_offset=self._made - len(frames),
            frames=wire.pack_frames(frames),
            finish=_FINISH[finish],
            timings=[asdict(timing) for timing in self._unsent_timings],
        )
        self.reply(spoken=spoken)
        self.advance(len(frames) * self._spec.frame_s)
        self._unsent, self._unsent_timings = [], ()
        if finish:
            self._segment = None

    def _update_ready(self) -> None:
        frame_s = 0.0 if self._segment is None or self._prompting else self._spec.frame_s
        self.set_ready(max(0, self._credit - self._made) * frame_s)
        self.spare_s = max(0, self._spare_credit - self._made) * frame_s
