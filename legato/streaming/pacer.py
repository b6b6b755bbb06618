"""The pacer decides, for one turn, the talker's credit, the size of the next chunk, and the start delay."""

import math
from dataclasses import replace
from typing import NamedTuple

from legato.contract.frames import FrameSpec
from legato.contract.settings import ChunkPlan
from legato.streaming.costs import SLICE_S
from legato.streaming.forecast import GUARD_S, Capacity

_ALL_FRAMES = 2**30
_LONGEST_TARGET_S = 2.0
_LONGEST_CHUNK_S = 4.0
_WAITS_PER_CHUNK = 3
_LEAD_RANGE_S = (1.0, 4.0)
_CHEAP_S = 0.02
"""Frames that take the talker no longer than this are made at once, up to two chunks: it saves messages."""
_LONGEST_START_DELAY_S = 120.0


class Progress(NamedTuple):
    """Where a turn stands. Slack is in the listener's seconds, and the other times are in the model's."""

    slack_s: float | None = None
    """None before the first audio. While that is held, the audio in hand: as if it began now."""
    segments: int = 1
    """The segments that have begun, and are not yet decoded to their end."""
    undecoded: int = 0
    """Their frames that the talker has made, and code2wav has not decoded."""
    undecoded_s: float = 0.0
    """The length of those frames, and of any that the decoder keeps back for its lookahead."""
    untalked_s: float = 0.0
    """What the talker has yet to make of the text so far."""
    wanted: int = 1
    """The fewest further frames that could release audio."""
    whole_s: float = 0.0
    """The length of the next segment to be decoded, if the decoder releases segments whole."""

    @property
    def remaining_s(self) -> float:
        return self.undecoded_s + self.untalked_s


class StageLoad(NamedTuple):
    """The two replicas that make a turn."""

    talker: Capacity
    decoder: Capacity
    alone: bool = True
    """No other turn has work for them."""
    decoder_is_full: bool = False
    """The turn waits for code2wav's memory."""

    @property
    def cost(self) -> float:
        """Seconds that both need for a second of this turn's audio."""
        return max(1e-6, self.talker.cost(1), self.decoder.cost(1))

    def time_s(self, stage: Capacity, audio_s: float) -> float:
        """How long that stage takes to make this much audio for an urgent turn."""
        return stage.costs.per_audio_second(1) * audio_s + (0.0 if self.alone else stage.wait_s + stage.lag_s)


class NextChunk(NamedTuple):
    frames: int
    """The size of the chunk, which may be more than the frames at hand."""
    patience_s: float = math.inf
    """Ask again after this long, if they have not come."""


class Pacer:
    """Paces a turn without regard to a listener's clock, for offline requests and the `fifo` baseline."""

    def __init__(
        self, plan: ChunkPlan, spec: FrameSpec, initial_frames: int | None = None, playback_rate: float = 1.0
    ) -> None:
        plan = replace(plan, streaming=False) if spec.whole_segments else plan
        self._plan, self._spec, self._playback_rate = plan, spec, playback_rate
        self._longest = plan.max_frames or max(plan.frames, round(_LONGEST_CHUNK_S / spec.frame_s))
        self._longest_target = plan.max_frames or max(plan.frames, round(_LONGEST_TARGET_S / spec.frame_s))
        self.first_frames = (initial_frames or plan.initial_frames) + spec.lookahead
        self._target: int | None = None

    def wants_text(self, progress: Progress) -> bool:
        """Whether the talker, which has finished its segment, should begin the next."""
        if self._spec.whole_segments and progress.slack_s is None:
            return False  # on a shared device, it would only delay the first audio
        if not self._plan.streaming:
            return progress.segments < 2
        return progress.segments < 3 and progress.undecoded < self._lead(progress)

    def credit(self, progress: Progress, load: StageLoad, unspent: int, missing: int) -> int:
        """Further frames that the talker may make. It has `unspent`, and the next chunk is `missing` some."""
        if not self._plan.streaming:
            return unspent or _ALL_FRAMES
        if load.decoder_is_full:
            # Finishing the segment frees its slot in the talker, for which code2wav's turns may be waiting.
            return unspent if unspent > _ALL_FRAMES // 2 else _ALL_FRAMES
        cheap_s = min(_CHEAP_S / max(load.talker.cost(1), 1e-6), 2 * _LONGEST_CHUNK_S)
        lead = max(self._lead(progress), int(cheap_s / self._spec.frame_s))
        # Until the first chunk is made, nothing lengthens its step. Until it is decoded, it has the device.
        if progress.slack_s is None and (self._target is None or load.talker.neighbour):
            lead = self.first_frames
        frames = max(lead - progress.undecoded, missing)
        worth_a_message = unspent < missing or frames >= 2 * unspent
        return max(frames, unspent) if worth_a_message else unspent

    def spare_credit(self, progress: Progress) -> int:
        """Further frames that it may make in steps that run anyway."""
        return max(0, math.ceil(_LEAD_RANGE_S[1] / self._spec.frame_s) - progress.undecoded)

    def talker_slack_s(self, progress: Progress, load: StageLoad) -> float:
        """How long until its next frames are needed."""
        spec = self._spec
        lead_s = progress.undecoded_s - (spec.lookahead + spec.alignment) * spec.frame_s
        slack_s = lead_s / self._playback_rate - load.time_s(load.decoder, progress.wanted * spec.frame_s)
        return max(0.0, slack_s) if progress.slack_s is None else progress.slack_s + slack_s

    def chunk(self, progress: Progress, load: StageLoad, at_hand: int) -> NextChunk:
        if not self._plan.streaming:
            return NextChunk(_ALL_FRAMES)
        if self._target is None:
            return NextChunk(self.first_frames)
        if not self._plan.adaptive:
            return NextChunk(self._plan.frames)
        # It waits for no more than the target, but takes along all that has come.
        frames, patience_s = self._limit(
            max(self._target, min(at_hand, self._longest)), progress, load, at_hand
        )
        return NextChunk(self._spec.whole_blocks(frames, progress.wanted), patience_s)

    def sent(self, frames: int) -> None:
        doubled = 0 if self._target is None else 2 * frames
        self._target = min(max(doubled, self._plan.frames), self._longest_target)

    def start_delay_s(
        self,
        progress: Progress,
        load: StageLoad,
        others_work_s: float,
        length_error: float,
    ) -> float:
        """How long to hold the first audio back. Other turns have `others_work_s` due within its slack."""
        return 0.0

    def _limit(self, frames: int, progress: Progress, load: StageLoad, at_hand: int) -> NextChunk:
        return NextChunk(frames)

    def _lead(self, progress: Progress) -> int:
        """Frames that may wait between the stages. A turn with little slack gets few, because on a shared
        device every frame made early takes time from a decoder that is late."""
        lead_s = min(_LEAD_RANGE_S[0] + max(progress.slack_s or 0.0, 0.0), _LEAD_RANGE_S[1])
        next_chunk = progress.wanted if self._plan.adaptive else max(progress.wanted, self._plan.frames)
        following = max(next_chunk, self._spec.alignment)  # ready by the time that the next is decoded
        return max(math.ceil(lead_s / self._spec.frame_s), next_chunk + following)


class DeadlinePacer(Pacer):
    """Paces a turn so that its listener does not run dry."""

    def start_delay_s(
        self,
        progress: Progress,
        load: StageLoad,
        others_work_s: float,
        length_error: float,
    ) -> float:
        spec, in_hand_s = self._spec, progress.slack_s or 0.0
        remaining_s = progress.undecoded_s + progress.untalked_s * (1 + length_error)
        if remaining_s <= 0 or in_hand_s >= _LONGEST_START_DELAY_S:
            return 0.0
        next_s = min(max(progress.wanted * spec.frame_s, SLICE_S / 2, progress.whole_s), remaining_s)
        next_in_s = others_work_s + load.time_s(load.decoder, next_s)
        # Half a frame spare, so that rounding cannot hide a block that is just complete.
        if progress.undecoded_s - (spec.lookahead - 0.5) * spec.frame_s < next_s and progress.untalked_s:
            next_in_s += load.time_s(load.talker, next_s)
        # Hardware that is slower than the listener falls this far behind by the end.
        deficit_s = max(0.0, load.cost - 1 / self._playback_rate) * remaining_s
        return max(0.0, next_in_s + deficit_s - in_hand_s)

    def _limit(self, frames: int, progress: Progress, load: StageLoad, at_hand: int) -> NextChunk:
        if (slack_s := progress.slack_s) is None:
            return NextChunk(frames)
        # Spend at most half of the slack on it. But a dry turn could never catch up on chunks that play
        # for no longer than they queue.
        frame_s, cost = self._spec.frame_s, load.cost
        affordable_s = max(slack_s / (2 * cost), _WAITS_PER_CHUNK * load.time_s(load.decoder, 0.0))
        frames = min(frames, int(affordable_s / frame_s))
        patience_s = slack_s - GUARD_S - 2 * cost * at_hand * frame_s
        return NextChunk(frames, patience_s) if patience_s > 0 else NextChunk(min(frames, at_hand))
