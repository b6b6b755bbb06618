"""A stream's first half: segments to the talker, and frames back, as far as the decoder has room."""

import json

from legato.contract.frames import Frames
from legato.errors import OverloadedError, SynthesisError, UnavailableError
from legato.text.length import weight
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.change import Change
from legato_gateway.fleet.lease import Lease
from legato_gateway.request import Flushed
from legato_gateway.stream.utterance import Segment, Utterance

_ALL_FRAMES = 2**31
_MOST_QUEUED = 3


class Talking:
    def __init__(self, utterance: Utterance, talker: Lease, decoder: Lease, change: Change) -> None:
        self._utterance, self._talker, self._decoder, self._change = utterance, talker, decoder, change
        self._current: Segment | None = None
        self._credit = 0
        self._told_playing = False
        self.awaiting_text = False
        self.done = False

    async def run(self, first: Segment) -> None:
        utterance = self._utterance
        await self._talk(first)
        while True:
            while not self._has_room():
                await self._change.wait()
            self.awaiting_text = True
            item = await utterance.script.next()
            self.awaiting_text = False
            if item is None:
                break
            if isinstance(item, Flushed):
                utterance.queue.append(item)
                self._change.notify()
                continue
            if utterance.slack() > utterance.plan.first_audio_budget_s:
                utterance.output.playout.expect()
            await self._talk(utterance.add_segment(item))
        self.done = True
        self._talker.close()
        self._change.notify()

    def top_up(self, needed: int = 0) -> None:
        """Extend the talker's credit, if that is worth a message or the next chunk `needed` more frames."""
        if (segment := self._current) is None:
            return
        made = len(segment.frames)
        credit = max(self._allowance(segment), made + needed, self._credit)
        unspent = max(0, self._credit - made)
        began_playing = self._told_playing != self._utterance.output.has_deadline
        if unspent < needed or credit - self._credit >= max(1, unspent) or began_playing:
            self._talker.link.send(credit=self._grant(segment, credit))

    def _has_room(self) -> bool:
        utterance = self._utterance
        if not utterance.plan.chunks.streaming:
            return len(utterance.queue) < 2
        lead = utterance.chunker.lead(utterance.wanted, utterance.slack())
        return len(utterance.queue) < _MOST_QUEUED and utterance.undecoded() < lead

    def _allowance(self, segment: Segment) -> int:
        utterance = self._utterance
        if not utterance.plan.chunks.streaming:
            return _ALL_FRAMES
        if segment.index == 0 and not segment.decoded and self._alone_on_one_device():
            return utterance.chunker.first_frames  # leave the whole device to the first chunk
        return self._frames_for_lead(segment, utterance.chunker.lead(utterance.wanted, utterance.slack()))

    def _frames_for_lead(self, segment: Segment, lead: int) -> int:
        return len(segment.frames) + max(0, lead - self._utterance.undecoded())

    def _alone_on_one_device(self) -> bool:
        one_device = self._talker.report().device_id == self._decoder.report().device_id
        return one_device and self._talker.alone and self._decoder.alone

    def _grant(self, segment: Segment, frames: int) -> pb.Credit:
        wanted_s = self._utterance.wanted * self._utterance.model.spec.frame_s
        decoder_s = self._decoder.wait_s + self._decoder.report().solo_cost * wanted_s
        pace = self._utterance.talker_pace(decoder_s)
        self._credit, self._told_playing = frames, pace.playing
        spare = self._frames_for_lead(segment, self._utterance.chunker.longest_lead)
        return pb.Credit(segment=segment.index, frames=frames, spare_frames=spare, pace=pace)

    async def _talk(self, segment: Segment) -> None:
        utterance = self._utterance
        if not segment.text:
            self._change.notify()
            return
        while not segment.finish:
            try:
                self._begin(segment)
                while not segment.finish:
                    self._take(segment, (await self._talker.link.receive()).spoken)
            except (OverloadedError, UnavailableError) as cause:
                self._current = None
                await self._talker.replace(cause)
        self._current = None
        if segment.finish == pb.FINISH_CAPPED:
            utterance.capped = True
        else:
            spoken_s = len(segment.frames) * utterance.model.spec.frame_s * utterance.talker_speed
            utterance.rate.learn(weight(segment.text), spoken_s)

    def _begin(self, segment: Segment) -> None:
        utterance, options = self._utterance, self._utterance.options
        self._current = segment
        self._change.notify()
        self._talker.link.send(
            segment=pb.TalkSegment(
                credit=self._grant(segment, self._allowance(segment)),
                text=segment.text,
                seed=segment.seed,
                stream_seed=utterance.seed % 2**63,
                instructions=options.instructions,
                speed=utterance.talker_speed,
                max_frames=options.max_new_tokens,
                params_json=json.dumps(dict(options.extra_params)),
                expected_s=segment.expected_s,
                resume=wire.pack_frames(segment.frames),
            )
        )

    def _take(self, segment: Segment, spoken: pb.Spoken) -> None:
        if (spoken.segment, spoken.frame_offset) != (segment.index, len(segment.frames)):
            raise SynthesisError("the talker sent frames out of order")
        frames = wire.unpack_frames(spoken.frames, self._utterance.model.spec)
        segment.frames, segment.finish = Frames.join([segment.frames, frames]), spoken.finish
        if segment.finish and not len(segment.frames):
            raise SynthesisError(f"the talker made nothing of segment {segment.index}")
        self._talker.progressed()
        self._change.notify()
