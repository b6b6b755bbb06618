"""One turn, from its first segment until its listener has heard it all.

Everything that can happen to it (text, frames, audio, a read by the client, a timer) ends in `_advance`,
which asks the pacer what to do next. Nothing here waits, so a turn can be dropped at any moment.
"""

import asyncio
import logging
import math
import time

from legato.errors import OverloadedError
from legato.streaming.forecast import GUARD_S, Demand, Forecast
from legato.streaming.pacer import Pacer, Position, StageLoad
from legato.text.segment import Segment
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.lease import Lease
from legato_gateway.fleet.replica import Replica
from legato_gateway.request import Flushed
from legato_gateway.session.admission import SHORT_FILE_S, Admission, Ticket
from legato_gateway.session.backlog import Backlog, SegmentWork
from legato_gateway.session.decoding import Decoding
from legato_gateway.session.inbox import Mark
from legato_gateway.session.playback import Playback
from legato_gateway.session.records import TurnRecord
from legato_gateway.session.rendering import Rendering
from legato_gateway.session.state import StreamState
from legato_gateway.session.talking import TalkerCall

logger = logging.getLogger(__name__)

_SET_ASIDE_AFTER_S = 1.0
"""A whole file whose client has stopped reading gives up its place and its memory."""


class Turn:
    _talking: TalkerCall
    _decoding: Decoding

    def __init__(self, stream: StreamState, admission: Admission, first: Segment) -> None:
        self._stream, self._admission, self._began_at = stream, admission, time.monotonic()
        self._is_file = stream.options.whole_file
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[Exception | None] = self._loop.create_future()
        """Gives the error that ended it, if one did."""
        self.playback = Playback(stream, stream.inbox.asked_at or stream.inbox.heard_at)
        self._rendering = Rendering(stream, self.playback)
        self._backlog = Backlog(stream)
        self._backlog.add(first)
        self._pacer = (Pacer if self._is_file else admission.policy.pacer)(
            stream.plan.chunks, stream.model.spec, stream.options.initial_chunk_frames, stream.stretch
        )
        self._running = self._said_slow = False
        self._timer: asyncio.TimerHandle | None = None
        self._stalled_at: float | None = None
        self._record = TurnRecord(stream, self.playback)
        short = self._position(self._began_at).untalked_s <= SHORT_FILE_S
        self._ticket = Ticket(self, stream, first=stream.talk.share is None, short=short)

    def begin(self) -> None:
        self._admission.enter(self._ticket)

    def wake(self) -> None:
        """There is new text. Whatever else the client sends with it is seen too."""
        self._advance_in(0.0)

    def read(self) -> None:
        """The client has taken some audio."""
        if self._stalled_at is None or self.playback.stalled or self.ended.done():
            return
        self._stalled_at = None
        if self._running:
            self.wake()
        else:
            self._admission.leave(self._ticket)
            self._admission.enter(self._ticket)

    def close(self, outcome: str, error: Exception | None = None) -> None:
        if self.ended.done():
            return
        stream, now = self._stream, time.monotonic()
        if outcome != "complete" and self._running:
            self.playback.playout.observe(now)  # whoever gave up during a gap heard it
            self.playback.note_gap(now, self._decoding.sent_at)
        self._let_go()
        self._admission.leave(self._ticket)
        self.playback.record(failed=outcome == "error")
        self._record.close(outcome, error)
        stream.talk.runs_on = stream.inbox.ran_on_at > self._began_at
        stream.inbox.asked_at = None
        self.ended.set_result(error)

    # What admission and the leases ask of a turn.

    @property
    def model_id(self) -> str:
        return self._stream.model.id

    @property
    def working(self) -> bool:
        return self._backlog.undecoded is not None

    @property
    def owed_memory(self) -> bool:
        return self.playback.made_s > 0 and not self._is_file

    def need(self, now: float) -> Demand:
        position, first = self._position(now), self._backlog.untalked
        starting = first is not None and position.slack_s is None and not len(first.frames)
        prefill_s = first.expected_s if first and starting else 0.0
        audio_s = position.undecoded_s + position.untalked_s
        share = self._stream.talk.expected_share(now, max(0.0, position.slack_s or 0.0))
        return Demand(
            audio_s, share, position.slack_s, prefill_s, self._stream.stretch, runs_on=self._runs_on(now)
        )

    def demand(self, now: float) -> Demand | None:
        if self._is_file:
            return None
        if self.playback.stalled and self.playback.playout.paused(now):
            return Demand(share_after=self._stream.talk.expected_share(now))  # its client has stopped reading
        return self.need(now)

    def start(self, talker: Replica, decoder: Replica) -> None:
        stream, fleet = self._stream, self._admission.fleet
        timeout_s = stream.plan.limits.failover_timeout_s
        self._talking = TalkerCall(stream, Lease(fleet.talkers, talker, self, stream.voice.talker, timeout_s))
        lease = Lease(fleet.code2wavs, decoder, self, stream.voice.decoder, timeout_s)
        self._decoding = Decoding(stream, lease, self._pacer.first_frames)
        self._running = True
        self._record.waited("queue_s")
        self._advance()

    def opening(self) -> pb.Open:
        stream, now = self._stream, time.monotonic()
        return pb.Open(
            request_id=stream.request_id,
            pace=self._decoder_pace(self._position(now), now),
            voice_name=stream.voice.name,
            voice_key=stream.voice.key,
            whole_file=self._is_file,
            resumed=self.owed_memory,
            first_segment_s=self.need(now).prefill_s,
            playback_rate=stream.stretch,
            traceparent=self._record.span.traceparent,
        )

    def receive(self, reply: pb.Reply) -> None:
        if reply.HasField("spoken"):
            self._talking.take(reply.spoken)
        else:
            self._hear(reply.decoded)
        self._advance()

    def moved(self, lease: Lease) -> None:
        (self._talking if lease is self._talking.lease else self._decoding).forget()
        self._advance()

    def turned_away(self, replica: Replica, refusal: OverloadedError) -> None:
        self._let_go()  # two turns that each kept one stage and waited for the other would wait for ever
        self._admission.turned_away(self._ticket, replica, refusal)

    def fail(self, error: Exception) -> None:
        self.close("refused" if isinstance(error, OverloadedError) else "error", error)

    # The turn's own work.

    def _advance(self) -> None:
        if not self._running:
            return
        try:
            self._step(time.monotonic())
        except Exception as error:  # it may have been called by a timer, or on behalf of another stream
            self.fail(error)

    def _step(self, now: float) -> None:
        playback = self.playback
        self._take_text(now)
        while self._pass_on(now):
            self._take_text(now)
        if now >= playback.hold_until or not self.working:
            playback.release(now)
        self._stalled_at = (self._stalled_at or now) if playback.stalled else None
        if playback.stalled or not self.working:
            playback.playout.excuse()
        self._record.note(now, working=self.working and not playback.stalled)
        wait_s = self._feed_stages(now) if self.working else self._wait_for_text(now)
        if self._is_file and self._stalled_at and self._running:
            wait_s = self._stalled_at + _SET_ASIDE_AFTER_S - now
            if wait_s <= 0:
                self._let_go()
                self._admission.leave(self._ticket)
        if self._running:
            self._advance_in(min(wait_s, playback.hold_until - now))

    def _take_text(self, now: float) -> None:
        inbox, backlog = self._stream.inbox, self._backlog
        while not backlog.untalked and (item := inbox.peek()) is not None:
            if item is Mark.END:
                self._talking.lease.close()
                return
            if not (isinstance(item, Segment) and item.is_pause and backlog.join_pause(item)):
                position = self._position(now)
                if backlog.items and not self._pacer.wants_text(position):
                    return
                if item is Mark.FLUSH:
                    backlog.items.append(Flushed())
                elif self._gives_way:
                    return
                else:
                    backlog.add(item)
                    if (position.slack_s or 0.0) > self._stream.plan.first_audio_budget_s:
                        self.playback.playout.expect()
            inbox.take()

    def _pass_on(self, now: float) -> bool:
        """Send the backlog's first item to the client, if all its audio is made."""
        items, inbox = self._backlog.items, self._stream.inbox
        if not items or self.working:
            return False
        if isinstance(item := items[0], SegmentWork):
            following = items[1] if len(items) > 1 else inbox.peek()
            # Its pause depends on what follows, which the client may say until the pause is due.
            if following is None and not inbox.pending_chars and self._playing_s(now) > GUARD_S:
                return False
            self._rendering.close(item, last=following is Mark.END)
        else:
            self.playback.put(item)
        items.popleft()
        return True

    def _feed_stages(self, now: float) -> float:
        """Returns how long it may be until the next look."""
        work, decoding, pacer = self._backlog.undecoded, self._decoding, self._pacer
        assert work is not None
        position, outlook, missing, wait_s = self._position(now), self._outlook(), 0, math.inf
        # A later segment waits for its frames: a slot held for a talker that has no memory could block it.
        if len(work.frames) or position.slack_s is None:
            decoding.announce(work)
        if decoding.sent_at is None and not self.playback.stalled:
            at_hand = len(work.frames) - work.decoded
            chunk = pacer.chunk(position, outlook, at_hand)
            if at_hand >= chunk.frames or work.finish:
                self._record.waited("talker_s")
                pacer.sent(frames := min(at_hand, chunk.frames))
                decoding.send(work, frames, self._decoder_pace(position, now))
            else:
                missing, wait_s = chunk.frames - at_hand, chunk.patience_s
        if untalked := self._backlog.untalked:
            frames = pacer.credit(position, outlook, self._talking.unspent, missing)
            if self._talking.needs_update(
                untalked, frames, position.slack_s is not None and not self._is_file
            ):
                pace = self._pace(position, pacer.talker_slack_s(position, outlook), position.untalked_s, now)
                self._talking.grant(untalked, frames, pacer.spare_credit(position), pace)
        return wait_s

    def _wait_for_text(self, now: float) -> float:
        """All that has come is made. The turn lasts for as long as its listener has something to play."""
        playing_s = self._playing_s(now)
        if self._backlog.items:
            return playing_s - GUARD_S
        # A client that sends more before its listener runs dry would otherwise outlast any drain.
        may_move = self._stream.hurried and self._stream.inbox.flushed
        if playing_s <= 0 or may_move or self._stream.inbox.peek() is Mark.END:
            self.close("complete")
        return playing_s

    def _hear(self, decoded: pb.Decoded) -> None:
        playback, now, made_s = self.playback, time.monotonic(), self.playback.made_s
        if decoded.pcm:
            self._record.waited("code2wav_s")
            playback.note_gap(now, self._decoding.sent_at)
        self._rendering.add(self._decoding.take(decoded), decoded.pcm)
        if share := self._stream.talk.share:
            share.add(playback.made_s - made_s, now)
        if playback.held_s and playback.made_s > made_s:
            playback.hold_until = now + self._hold_s(now)

    def _hold_s(self, now: float) -> float:
        outlook, decoder = self._outlook(), self._decoding.lease.replica
        others = Forecast(decoder.capacity, [] if outlook.alone else decoder.demands(now, but=self))
        hold_s = self._pacer.hold_s(
            self._position(now), outlook, others.work_s, self._stream.model.rate.error
        )
        if hold_s and outlook.cost * self._stream.stretch > 1 and not self._said_slow:
            self._said_slow = True
            logger.warning(
                "request %s: this hardware needs %.2f s for a second of audio, so the start is held back by "
                "about %.1f s to avoid gaps",
                self._stream.request_id,
                outlook.cost * self._stream.stretch,
                hold_s,
            )
        return hold_s

    @property
    def _gives_way(self) -> bool:
        return self._is_file and self.playback.made_s > SHORT_FILE_S and self._admission.files_wait

    def _playing_s(self, now: float) -> float:
        return 0.0 if self._is_file else self.playback.slack(now) or 0.0

    def _position(self, now: float) -> Position:
        wanted = self._decoding.wanted if self._running else self._pacer.first_frames
        return self._backlog.position(self.playback.slack(now), wanted)

    def _outlook(self) -> StageLoad:
        talker, decoder = self._talking.lease.replica, self._decoding.lease.replica
        alone = self._admission.fleet.code2wavs.has_only(self, decoder)
        return StageLoad(talker.capacity_for(self.model_id), decoder.capacity_for(self.model_id), alone)

    def _runs_on(self, now: float) -> bool:
        inbox = self._stream.inbox
        has_run_on = self._stream.talk.runs_on or inbox.ran_on_at > self._began_at
        return not inbox.ended and (has_run_on or not inbox.settled(now))

    def _decoder_pace(self, position: Position, now: float) -> pb.Pace:
        return self._pace(position, position.slack_s or 0.0, position.undecoded_s + position.untalked_s, now)

    def _pace(self, position: Position, slack_s: float, remaining_s: float, now: float) -> pb.Pace:
        if self._is_file:
            return pb.Pace(slack_s=self._stream.outbox.total_s, remaining_s=remaining_s)
        playing = position.slack_s is not None
        share = 1.0 if self._runs_on(now) else self._stream.talk.expected_share(now)
        return pb.Pace(slack_s=slack_s, playing=playing, remaining_s=remaining_s, share_after=share)

    def _advance_in(self, delay_s: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if math.isinf(delay_s) else self._loop.call_later(delay_s, self._advance)

    def _let_go(self) -> None:
        self._advance_in(math.inf)
        if self._running:
            self._running = False
            self._talking.lease.close()
            self._decoding.lease.close()
