"""A turn's listener: the start delay, the playback clock, and the underruns that it heard."""

import math
import time

from legato.streaming.playout import CONTINUOUS_UNDERRUN_S, Playout
from legato_gateway import metrics
from legato_gateway.request import Audio, Event
from legato_gateway.session.outbox import ROOM_S
from legato_gateway.session.state import UtteranceState


class Playback:
    """Takes a turn's events, and holds them until `start`. After that they go straight to the outbox."""

    def __init__(self, state: UtteranceState, asked_at: float) -> None:
        self._outbox, self.asked_at = state.outbox, asked_at
        self._listens, self._startup_buffer_s = not state.options.whole_file, state.options.startup_buffer_s
        self._bytes_per_s = 2 * state.model.spec.sample_rate
        self._model_name = state.plan.name
        self.playout = Playout(self._startup_buffer_s)
        self.first_audio_s: float | None = None
        self.made_s = self.held_s = 0.0
        self.start_at = math.inf
        self._held: list[Event] = []
        self._room_s = ROOM_S
        self._earlier_underrun_s = 0.0
        self.audio_at = asked_at
        self._in_gap = False
        self.capped = False
        """One of its segments ended at a cap on its frames."""
        self.late: dict[str, str] = {}
        """The stage and replica that caused the worst underrun, as the turn log names them."""

    @property
    def underrun_s(self) -> float:
        return max(self.playout.underrun_s, self._earlier_underrun_s)

    @property
    def stalled(self) -> bool:
        """The client must take some audio before more is made."""
        return self.playout.started and self._outbox.queued_s > self._room_s

    def slack(self, now: float) -> float | None:
        """None before any audio. A start delay does not count: the next audio may end it early."""
        if self.playout.started:
            return self.playout.slack(now)
        return self.held_s + self._startup_buffer_s if self.held_s else None

    def put(self, event: Event) -> None:
        if isinstance(event, Audio):
            self._count(len(event.pcm) / self._bytes_per_s, time.monotonic())
        if self.playout.started:
            self._outbox.put(event)
        else:
            self._held.append(event)

    def start(self, now: float) -> None:
        for event in self._held:
            self._outbox.put(event)
        if self.held_s:
            self.playout.deliver(self.held_s, now)
            self._room_s = ROOM_S + self.held_s  # what it needed in hand to start, it needs throughout
            if self.first_audio_s is None:
                self.first_audio_s = now - self.asked_at
                if self._listens:
                    metrics.FIRST_AUDIO.observe(self.first_audio_s)
                    metrics.MODEL_FIRST_AUDIO.labels(self._model_name).observe(self.first_audio_s)
        self._held, self.held_s, self.start_at = [], 0.0, math.inf

    def blame(self, stage: str, address: str, now: float) -> None:
        """The listener is dry at present, for want of that replica's work."""
        underrun_s = -self.playout.slack(now)
        if underrun_s > self.underrun_s:
            self.late = {"late_stage": stage, "late_replica": address}
        # A listener that has fallen behind is dry at each arrival until it has caught up: that is one gap.
        if underrun_s > CONTINUOUS_UNDERRUN_S and not self._in_gap and self._listens:
            self._in_gap = True
            metrics.GAPS.labels(stage).inc()

    def record(self, *, failed: bool) -> None:
        if self.first_audio_s is not None and self._listens:
            metrics.UNDERRUN.observe(self.underrun_s)
            continuous = str(self.underrun_s <= CONTINUOUS_UNDERRUN_S and not failed).lower()
            metrics.PLAYBACKS.labels(continuous).inc()
            metrics.MODEL_PLAYBACKS.labels(self._model_name, continuous).inc()

    def _count(self, audio_s: float, now: float) -> None:
        if self.playout.paused(now) and not self._outbox.queued_s:
            # The text came too late. Starting again is a start like any other, and may need a delay.
            self._earlier_underrun_s, self.playout = self.underrun_s, Playout()
        if self.playout.started:
            self._in_gap &= self.playout.slack(now) < -CONTINUOUS_UNDERRUN_S
            if self._listens:
                metrics.SLACK.observe(self.playout.slack(now))
            self.playout.deliver(audio_s, now)
        else:
            self.held_s += audio_s
        self.made_s += audio_s
        self.audio_at = now
        metrics.AUDIO.inc(audio_s)
