"""A turn as a stage's scheduler sees it: its deadline, and the work that it has ready."""

import math
from dataclasses import dataclass

from legato.streaming.forecast import GUARD_S, Demand

_IDLE_AFTER_S = 2.0


@dataclass(eq=False)
class Job:
    """Lengths of audio are in seconds, and times are on the stage's monotonic clock."""

    arrived_at: float
    offline: bool = False
    playback_rate: float = 1.0
    """Above 1 when the gateway speeds the audio up."""
    playing: bool = False
    due_at: float = 0.0
    """When the listener needs the next audio that this stage makes. Holds only while `playing`."""
    lead_s: float = 0.0
    """The audio that is made already, which stands in for slack until the listener plays."""
    remaining_s: float = 0.0
    """The audio that this stage has yet to make, estimated from the text so far."""
    share_after: float = 0.0
    """As in `Demand`."""
    ready_s: float = 0.0
    """Audio that could be made now, given the turn's credit or frames. 0 if it must sit out."""
    spare_s: float = 0.0
    """Audio that is not needed yet, but may be made in a step that runs anyway."""
    ready_at: float = 0.0
    """When it was last handed work, or served."""
    served_s: float = 0.0
    """The audio that its last step made, and when that step began."""
    served_at: float = 0.0
    prefill_s: float = 0.0
    """The length of a segment whose prefill is still to come."""

    def advance(self, audio_s: float) -> None:
        """Count audio that has been sent to the gateway."""
        self.due_at += audio_s / self.playback_rate
        self.lead_s += audio_s / self.playback_rate
        self.remaining_s = max(0.0, self.remaining_s - audio_s)

    def slack(self, now: float) -> float:
        """A turn that is starting ranks as if it had `GUARD_S` of slack, besides any audio made so far."""
        return self.due_at - now if self.playing else GUARD_S + self.lead_s

    def is_new(self, now: float) -> bool:
        return not self.offline and now < self.arrived_at + GUARD_S

    def demand(self, now: float) -> Demand | None:
        """None for an offline turn, and for a turn that has long been dry because it waits for its client."""
        idle_s = 0.0 if self.ready_s else now - (self.due_at if self.playing else self.ready_at + self.lead_s)
        if self.offline or idle_s > _IDLE_AFTER_S:
            return None
        dry_at, prefill_s = (self.due_at, 0.0) if self.playing else (-math.inf, self.prefill_s)
        audio_s = max(self.remaining_s, self.ready_s)
        return Demand(audio_s, self.share_after, dry_at, prefill_s, self.playback_rate)
