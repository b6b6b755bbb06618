"""One turn, from its first segment until its listener has heard it all.

`Turn.run` is one loop. Whatever happens to the turn (text, frames, audio, a read by the client, a timer)
wakes that loop, which looks at the whole situation and asks the pacer what to do next.
"""

import asyncio
import logging
import math
import time
from typing import cast

from legato.errors import OverloadedError
from legato.streaming.estimates import TalkingShare
from legato.streaming.forecast import GUARD_S, Demand
from legato.streaming.ledger import SHORT_FILE_S, Kind, Request, Wait
from legato.streaming.pacer import Pacer, Progress, StageLoad
from legato.streaming.policy import POLICIES
from legato.text.segment import Segment
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.replica import TICK_S, Replica
from legato_gateway.request import Flushed
from legato_gateway.session.admission import Admission, Ticket
from legato_gateway.session.backlog import Backlog, SegmentWork
from legato_gateway.session.decoder_call import DecoderCall
from legato_gateway.session.inbox import Mark
from legato_gateway.session.outbox import ROOM_S
from legato_gateway.session.playback import Playback
from legato_gateway.session.records import TurnRecord
from legato_gateway.session.rendering import Rendering
from legato_gateway.session.state import UtteranceState
from legato_gateway.session.talker_call import TalkerCall

logger = logging.getLogger(__name__)

_SET_ASIDE_AFTER_S = 1.0
"""An offline request whose client has stopped reading gives up its grant after this long."""
_LONGEST_SLEEP_S = 0.5
"""A turn's demand changes with time alone, so the ledger hears of it at least this often."""


class Turn:
    """What is heard in one go. It awaits a grant, drives the two stages, and keeps its own counters."""

    _talker: TalkerCall
    _decoder: DecoderCall

    def __init__(self, state: UtteranceState, admission: Admission, first: Segment) -> None:
        self._state, self._began_at = state, time.monotonic()
        self._admission, self._ledger, self._ticket = admission, admission.ledger, Ticket()
        self._offline = state.options.whole_file
        self._kind = Kind.OFFLINE if self._offline else Kind.LATER if state.history.admitted else Kind.FIRST
        self.playback = Playback(state, state.inbox.asked_at or state.inbox.heard_at)
        self._rendering = Rendering(state, self.playback)
        self._record = TurnRecord(state, self.playback)
        self._backlog = Backlog(state)
        self._backlog.add(first)
        pacer = Pacer if self._offline else POLICIES[state.plan.code2wav.settings.scheduling].pacer
        self._pacer = pacer(
            state.plan.chunks, state.model.spec, state.options.initial_chunk_frames, state.playback_rate
        )
        self._running = self._closed = self._lost_grant = self._said_slow = False
        self._stalled_at: float | None = None

    async def run(self) -> None:
        """Return when the listener has heard it all, or the turn is closed. Raise the error that ends it."""
        wakeup, loop = self._ticket.wakeup, asyncio.get_running_loop()
        while not self._closed:
            wakeup.clear()
            try:
                sleep_s = (self._step if self._running else self._seek_grant)(time.monotonic())
            except Exception as error:
                self.close("refused" if isinstance(error, OverloadedError) else "error", error)
                raise
            if sleep_s > 0:
                timer = loop.call_later(min(sleep_s, _LONGEST_SLEEP_S), wakeup.set)
                await wakeup.wait()
                timer.cancel()

    def wake(self) -> None:
        """Tell the turn that there is new text."""
        self._ticket.wakeup.set()

    def read(self) -> None:
        """Tell the turn that the client has taken some audio."""
        if self._stalled_at is not None and not self.playback.stalled:
            self._stalled_at = None
            self.wake()

    def close(self, outcome: str, error: Exception | None = None) -> None:
        """End the turn at once, and free all that it holds."""
        if self._closed:
            return
        state, now, self._closed = self._state, time.monotonic(), True
        if outcome != "complete" and self._running:
            self._note_underrun(now)  # whoever gave up during a gap heard it
            self.playback.playout.observe(now)
        self._give_up_grant()
        if outcome == "refused":
            state.history.share = None  # a stage may refuse it for memory after the ledger has let it in
        self._admission.reserve(state.history, state.model.id, now)
        self.playback.record(failed=outcome == "error")
        self._record.close(outcome, error)
        state.history.runs_on = state.inbox.ran_on_at > self._began_at
        state.inbox.asked_at = None
        self.wake()

    # The grant, and the replicas.

    def _seek_grant(self, now: float) -> float:
        """Like `_step`, it returns how long the turn may sleep."""
        state, wakeup = self._state, self._ticket.wakeup
        if self._stalled_at is not None:
            return math.inf
        demand, waited_s = self._demand(self._progress(now), now), now - self._began_at
        request = Request(
            state.history, self._kind, demand, state.model.id, state.budget_s, waited_s, self._lost_grant
        )
        if isinstance(answer := self._admission.ask(self._ticket, request, now), Wait):
            return answer.retry_s
        state.history.share = state.history.share or TalkingShare(now)
        self._talker = TalkerCall(state, wakeup)
        self._decoder = DecoderCall(state, wakeup, self._pacer.first_frames)
        self._running, opening = True, self._opening(now)
        self._talker.open(cast(Replica, answer.talker), opening)
        self._decoder.open(cast(Replica, answer.code2wav), opening)
        self._record.waited("queue_s")
        return 0.0

    def _give_up_grant(self, *, for_memory: bool = False) -> None:
        """Both stages are given up: two turns that each kept one and waited for the other would deadlock."""
        if self._running:
            self._talker.close()
            self._decoder.close()
        self._running, self._lost_grant, self._ticket.preempted = False, for_memory, False
        self._admission.release(self._ticket)

    def _fail_over(self, now: float) -> float:
        """Move each call that has lost its replica, once it has work. The turn keeps its grant."""
        sleep_s = math.inf
        for call, work in ((self._talker, self._backlog.untalked), (self._decoder, self._backlog.undecoded)):
            if call.failure is None or work is None:
                continue
            if call.may_move(now) and (replica := self._ledger.move(self._ticket, call.stage)):
                call.open(cast(Replica, replica), self._opening(now))
            else:
                sleep_s = TICK_S
        return sleep_s

    def _opening(self, now: float) -> pb.Open:
        state, progress = self._state, self._progress(now)
        return pb.Open(
            request_id=state.request_id,
            model_id=state.model.id,
            pace=self._pace(progress, progress.slack_s or 0.0, progress.remaining_s, now),
            voice_name=state.voice.name,
            voice_key=state.voice.key,
            offline=self._offline,
            resumed=self._listener_has_audio,
            first_segment_s=self._prefill_s(progress),
            playback_rate=state.playback_rate,
            traceparent=self._record.span.traceparent,
        )

    # The turn's own work.

    def _step(self, now: float) -> float:
        """Take in what has come, send out what is due, and return how long the turn may sleep."""
        if self._ticket.preempted:
            self._give_up_grant(for_memory=True)
            return 0.0
        for reply in self._talker.replies(now):
            self._talker.take(reply.spoken)
        for reply in self._decoder.replies(now):
            self._hear(reply.decoded, now)
        for call in (self._talker, self._decoder):
            if isinstance(call.failure, OverloadedError) and not self._listener_has_audio:
                self._ledger.release_for_memory(self._ticket, call.stage, now)
                self._give_up_grant(for_memory=True)
                return 0.0

        playback = self.playback
        self._take_text(now)
        while self._pass_on(now):
            self._take_text(now)
        working = self._backlog.undecoded is not None
        if now >= playback.start_at or not working:
            playback.start(now)
        self._stalled_at = (self._stalled_at or now) if playback.stalled else None
        if self._stalled_at or not working:
            playback.playout.allow_pause()
        self._record.note(now, working=working and not self._stalled_at)

        progress = self._progress(now)
        self._ledger.update(self._ticket, self._demand(progress, now))
        retry_s = self._fail_over(now)
        sleep_s = self._feed_stages(progress, now) if working else self._wait_for_text(now)
        if self._offline and self._stalled_at and now >= self._stalled_at + _SET_ASIDE_AFTER_S:
            self._give_up_grant()
        return max(1e-3, min(sleep_s, retry_s, playback.start_at - now)) if self._running else 0.0

    def _take_text(self, now: float) -> None:
        inbox, backlog = self._state.inbox, self._backlog
        while not backlog.untalked and (item := inbox.peek()) is not None:
            if item is Mark.END:
                self._talker.close()
                return
            if not (isinstance(item, Segment) and item.is_pause and backlog.join_pause(item)):
                progress = self._progress(now)
                if backlog.items and not self._pacer.wants_text(progress):
                    return
                if item is Mark.FLUSH:
                    backlog.items.append(Flushed())
                elif not item.text and (self.playback.stalled or self.playback.held_s > ROOM_S):
                    return  # silence needs no stage, so nothing else bounds how much of it piles up
                elif self._offline and self.playback.made_s > SHORT_FILE_S and self._admission.queued_files:
                    return  # the turn ends here, and the rest of the file queues behind the others
                else:
                    backlog.add(item)
                    if (progress.slack_s or 0.0) > self._state.plan.first_audio_budget_s:
                        self.playback.playout.forbid_pause()
            inbox.take()

    def _pass_on(self, now: float) -> bool:
        """Send the backlog's first item to the client, if all its audio is made."""
        items, inbox = self._backlog.items, self._state.inbox
        if not items or self._backlog.undecoded:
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

    def _feed_stages(self, progress: Progress, now: float) -> float:
        work, talker, decoder, pacer = self._backlog.undecoded, self._talker, self._decoder, self._pacer
        assert work is not None
        load, missing, sleep_s = self._load(), 0, math.inf
        if decoder.sent_at is None and not self._stalled_at:
            at_hand = len(work.frames) - work.decoded
            chunk = pacer.chunk(progress, load, at_hand)
            if at_hand >= chunk.frames or work.finish:
                self._record.waited("talker_s")
                pacer.sent(frames := min(at_hand, chunk.frames))
                decoder.decode(
                    work, frames, self._pace(progress, progress.slack_s or 0.0, progress.remaining_s, now)
                )
            else:
                missing, sleep_s = chunk.frames - at_hand, chunk.patience_s
        if untalked := self._backlog.untalked:
            frames = pacer.credit(progress, load, talker.unspent, missing)
            if talker.needs_update(untalked, frames, progress.slack_s is not None and not self._offline):
                pace = self._pace(progress, pacer.talker_slack_s(progress, load), progress.untalked_s, now)
                talker.give_credit(untalked, frames, pacer.spare_credit(progress), pace)
        # A later segment waits for its frames: a slot held for a talker that has no memory could block it.
        if len(work.frames) or progress.slack_s is None:
            decoder.announce(work)
        return sleep_s

    def _wait_for_text(self, now: float) -> float:
        """All that has come is made. The turn lasts for as long as its listener has something to play."""
        playing_s, inbox = self._playing_s(now), self._state.inbox
        if self._backlog.items:
            return playing_s - GUARD_S
        # A client that sends more before its listener runs dry would otherwise outlast any drain.
        if playing_s <= 0 or (self._state.hurried and inbox.flushed) or inbox.peek() is Mark.END:
            self.close("complete")
        return playing_s

    def _hear(self, decoded: pb.Decoded, now: float) -> None:
        playback, made_s = self.playback, self.playback.made_s
        if pcm := decoded.pcm:
            self._record.waited("code2wav_s")
            self._note_underrun(now)
        self._rendering.add(self._decoder.take(decoded, len(pcm)), pcm)
        if share := self._state.history.share:
            share.add(playback.made_s - made_s, now)
        if playback.held_s and playback.made_s > made_s:
            playback.start_at = now + self._start_delay_s(now)

    def _start_delay_s(self, now: float) -> float:
        state, progress, load = self._state, self._progress(now), self._load()
        others_s = self._ledger.others_work_s(self._ticket, progress.slack_s or 0.0)
        delay_s = self._pacer.start_delay_s(progress, load, others_s, state.model.rate.error)
        if delay_s and load.cost * state.playback_rate > 1 and not self._said_slow:
            self._said_slow = True
            logger.warning(
                "request %s: this hardware needs %.2f s for a second of audio, so the start is held back by "
                "about %.1f s to avoid gaps",
                state.request_id,
                load.cost * state.playback_rate,
                delay_s,
            )
        return delay_s

    def _note_underrun(self, now: float) -> None:
        """If the listener has run dry, blame a replica that was lost, or else the one waited for longest."""
        playback = self.playback
        if playback.playout.slack(now) >= 0:
            return
        if (
            lost := max(self._talker, self._decoder, key=lambda call: call.lost_at)
        ).lost_at > playback.audio_at:
            playback.blame(lost.stage, lost.lost_address, now)
            return
        sent_at = self._decoder.sent_at or now
        late = self._decoder if now - sent_at > sent_at - playback.audio_at else self._talker
        playback.blame(late.stage, late.replica.address, now)

    # Where the turn stands.

    @property
    def _listener_has_audio(self) -> bool:
        return self.playback.made_s > 0 and not self._offline

    def _playing_s(self, now: float) -> float:
        return 0.0 if self._offline else self.playback.slack(now) or 0.0

    def _progress(self, now: float) -> Progress:
        wanted = self._decoder.wanted if self._running else self._pacer.first_frames
        return self._backlog.progress(self.playback.slack(now), wanted)

    def _load(self) -> StageLoad:
        model_id, alone = self._state.model.id, self._ledger.is_alone(self._ticket)
        talker, decoder = self._talker.replica, self._decoder.replica
        return StageLoad(
            talker.capacity_for(model_id), decoder.capacity_for(model_id), alone, self._decoder.awaits_memory
        )

    def _demand(self, progress: Progress, now: float) -> Demand:
        history, slack_s = self._state.history, progress.slack_s
        if self._stalled_at and self.playback.playout.paused(now):  # its client has stopped reading
            return Demand(share_after=history.expected_share(now))
        return Demand(
            progress.remaining_s,
            history.expected_share(now, max(0.0, slack_s or 0.0)),
            -math.inf if slack_s is None else now + slack_s,
            self._prefill_s(progress),
            self._state.playback_rate,
            runs_on=self._runs_on(now),
            whole_s=progress.whole_s,
        )

    def _prefill_s(self, progress: Progress) -> float:
        first = self._backlog.untalked
        return first.expected_s if first and progress.slack_s is None and not len(first.frames) else 0.0

    def _runs_on(self, now: float) -> bool:
        inbox = self._state.inbox
        has_run_on = self._state.history.runs_on or inbox.ran_on_at > self._began_at
        return not inbox.ended and (has_run_on or not inbox.settled(now))

    def _pace(self, progress: Progress, slack_s: float, remaining_s: float, now: float) -> pb.Pace:
        if self._offline:  # it has no listener, and a stage serves first the one that has had least audio
            return pb.Pace(slack_s=self._state.outbox.total_s, remaining_s=remaining_s)
        playing = progress.slack_s is not None
        share = 1.0 if self._runs_on(now) else self._state.history.expected_share(now)
        return pb.Pace(slack_s=slack_s, playing=playing, remaining_s=remaining_s, share_after=share)
