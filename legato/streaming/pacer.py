"""One turn's three questions: how much credit the talker gets, which chunk goes next, and when to start."""

import math
from collections.abc import Callable
from typing import NamedTuple

from legato.contract.frames import FrameSpec
from legato.contract.settings import ChunkPlan
from legato.streaming.costs import SLICE_S
from legato.streaming.forecast import GUARD_S, Capacity

_ALL_FRAMES = 2**30
_LONGEST_CHUNK_S = 2.0
_WAITS_PER_CHUNK = 3
_LEAD_RANGE_S = (1.0, 4.0)
_LONGEST_HOLD_S = 120.0


class Position(NamedTuple):
    """Where a turn stands. Slack is in the listener's seconds, and the other times are in the model's."""

    slack_s: float | None = None
    """None before the first audio. While that is held, the audio in hand: as if it began now."""
    segments: int = 1
    """Begun, and not yet decoded to their end."""
    undecoded: int = 0
    """Frames of those that are made, and not decoded."""
    undecoded_s: float = 0.0
    """The same as audio, and with what the decoder keeps back for its lookahead."""
    untalked_s: float = 0.0
    """What the talker has yet to make of the text so far."""
    wanted: int = 1
    """The fewest further frames that could release audio."""


class StageLoad(NamedTuple):
    """The two replicas that make a turn."""

    talker: Capacity
    decoder: Capacity
    alone: bool = True
    """No other turn has work for them."""

    @property
    def cost(self) -> float:
        """Seconds that both need for a second of this turn's audio."""
        return max(1e-6, self.talker.cost(1), self.decoder.cost(1))

    def time_s(self, stage: Capacity, audio_s: float) -> float:
        """Until that stage has made this much for an urgent turn."""
        return stage.costs.per_audio_second(1) * audio_s + (0.0 if self.alone else stage.wait_s + stage.lag_s)


class NextChunk(NamedTuple):
    frames: int
    """May be more than are at hand yet."""
    patience_s: float = math.inf
    """Ask again after this long, if they have not come."""


class Pacer:
    """Pays no heed to a listener's clock: for whole files, and for the first-come baseline.

    Nothing carries over from other turns.
    """

    def __init__(
        self, plan: ChunkPlan, spec: FrameSpec, initial_frames: int | None = None, playback_rate: float = 1.0
    ) -> None:
        self._plan, self._spec, self._playback_rate = plan, spec, playback_rate
        self._longest = plan.max_frames or max(plan.frames, round(_LONGEST_CHUNK_S / spec.frame_s))
        self.first_frames = (initial_frames or plan.initial_frames) + spec.lookahead
        self._target: int | None = None

    def wants_text(self, position: Position) -> bool:
        """Whether the talker, which has finished its segment, should begin the next."""
        if not self._plan.streaming:
            return position.segments < 2
        return position.segments < 3 and position.undecoded < self._lead(position)

    def credit(self, position: Position, outlook: StageLoad, unspent: int, missing: int) -> int:
        """Further frames that the talker may make. It has `unspent`, and the next chunk is `missing` some."""
        if not self._plan.streaming:
            return unspent or _ALL_FRAMES
        lead = self._lead(position)
        # Until the first chunk is made, nothing lengthens its step. Until it is decoded, it has the device.
        if position.slack_s is None and (self._target is None or outlook.talker.neighbour):
            lead = self.first_frames
        frames = max(lead - position.undecoded, missing)
        worth_a_message = unspent < missing or frames >= 2 * unspent
        return max(frames, unspent) if worth_a_message else unspent

    def spare_credit(self, position: Position) -> int:
        """Further frames that it may make in steps that run anyway."""
        return max(0, math.ceil(_LEAD_RANGE_S[1] / self._spec.frame_s) - position.undecoded)

    def talker_slack_s(self, position: Position, outlook: StageLoad) -> float:
        """How long until its next frames are needed."""
        spec = self._spec
        lead_s = position.undecoded_s - (spec.lookahead + spec.alignment) * spec.frame_s
        slack_s = lead_s / self._playback_rate - outlook.time_s(
            outlook.decoder, position.wanted * spec.frame_s
        )
        return max(0.0, slack_s) if position.slack_s is None else position.slack_s + slack_s

    def chunk(self, position: Position, outlook: StageLoad, at_hand: int) -> NextChunk:
        if not self._plan.streaming:
            return NextChunk(_ALL_FRAMES)
        if self._target is None:
            return NextChunk(self.first_frames)
        if not self._plan.adaptive:
            return NextChunk(self._plan.frames)
        frames, patience_s = self._limit(self._target, position, outlook, at_hand)
        return NextChunk(self._spec.whole_blocks(frames, position.wanted), patience_s)

    def sent(self, frames: int) -> None:
        doubled = 0 if self._target is None else 2 * frames
        self._target = min(max(doubled, self._plan.frames), self._longest)

    def hold_s(
        self,
        position: Position,
        outlook: StageLoad,
        others_work_s: Callable[[float], float],
        length_error: float,
    ) -> float:
        """How long to hold the first audio back. `others_work_s` forecasts other turns' work by a horizon."""
        return 0.0

    def _limit(self, frames: int, position: Position, outlook: StageLoad, at_hand: int) -> NextChunk:
        return NextChunk(frames)

    def _lead(self, position: Position) -> int:
        """Frames that may wait between the stages. A turn with little slack gets few, because on a shared
        device every frame made early takes time from a decoder that is late."""
        lead_s = min(_LEAD_RANGE_S[0] + max(position.slack_s or 0.0, 0.0), _LEAD_RANGE_S[1])
        next_chunk = position.wanted if self._plan.adaptive else max(position.wanted, self._plan.frames)
        following = max(next_chunk, self._spec.alignment)  # ready by the time that the next is decoded
        return max(math.ceil(lead_s / self._spec.frame_s), next_chunk + following)


class DeadlinePacer(Pacer):
    """Keeps a listener from running dry."""

    def hold_s(
        self,
        position: Position,
        outlook: StageLoad,
        others_work_s: Callable[[float], float],
        length_error: float,
    ) -> float:
        spec, in_hand_s = self._spec, position.slack_s or 0.0
        remaining_s = position.undecoded_s + position.untalked_s * (1 + length_error)
        if remaining_s <= 0 or in_hand_s >= _LONGEST_HOLD_S:
            return 0.0
        next_s = min(max(position.wanted * spec.frame_s, SLICE_S / 2), remaining_s)
        next_in_s = others_work_s(in_hand_s) + outlook.time_s(outlook.decoder, next_s)
        # Half a frame spare, so that rounding cannot hide a block that is just complete.
        if position.undecoded_s - (spec.lookahead - 0.5) * spec.frame_s < next_s and position.untalked_s:
            next_in_s += outlook.time_s(outlook.talker, next_s)
        # Hardware that is slower than the listener falls this far behind by the end.
        deficit_s = max(0.0, outlook.cost - 1 / self._playback_rate) * remaining_s
        return max(0.0, next_in_s + deficit_s - in_hand_s)

    def _limit(self, frames: int, position: Position, outlook: StageLoad, at_hand: int) -> NextChunk:
        if (slack_s := position.slack_s) is None:
            return NextChunk(frames)
        # Spend at most half of the slack on it. But a dry turn could never catch up on chunks that play
        # for no longer than they queue.
        frame_s, cost = self._spec.frame_s, outlook.cost
        affordable_s = max(slack_s / (2 * cost), _WAITS_PER_CHUNK * outlook.time_s(outlook.decoder, 0.0))
        frames = min(frames, int(affordable_s / frame_s))
        patience_s = slack_s - GUARD_S - 2 * cost * at_hand * frame_s
        return NextChunk(frames, patience_s) if patience_s > 0 else NextChunk(min(frames, at_hand))
