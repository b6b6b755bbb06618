"""How a gateway cuts frames into chunks, and how far it lets the talker run ahead of them."""

import math

from legato.contract.frames import FrameSpec
from legato.deploy.plan import ChunkPlan
from legato.streaming.scheduler import GUARD_S

_COST_MARGIN = 1.1
_LENGTH_MARGIN = 1.2  # what remains is an estimate from the text
_LONGEST_CHUNK_S = 2.0
_WAITS_PER_CHUNK = 3
_LEAD_RANGE_S = (1.0, 4.0)


class Chunker:
    """One stream's chunk sizes. Nothing carries over from other streams."""

    def __init__(self, plan: ChunkPlan, spec: FrameSpec, initial_frames: int | None = None) -> None:
        self._plan, self._spec = plan, spec
        self._longest = plan.max_frames or max(plan.frames, round(_LONGEST_CHUNK_S / spec.frame_s))
        self.first_frames = (initial_frames or plan.initial_frames) + spec.lookahead
        self.longest_lead = math.ceil(_LEAD_RANGE_S[1] / spec.frame_s)
        self._target = plan.frames
        self._sent_any = False

    def size(self, available: int, wanted: int, slack_s: float | None, cost: float, wait_s: float) -> int:
        """The frames that the next chunk should have, which may be more than are `available` yet.

        `wanted` is the fewest that release audio, and `cost` is both stages' seconds for a second of audio.
        `slack_s` is None while no listener's clock runs. `wait_s` is the decoder's queue.
        """
        if not self._sent_any:
            return self.first_frames
        if not self._plan.adaptive:
            return self._plan.frames
        size = self._target
        if slack_s is not None:
            # Spend at most half of the slack on it. But a dry stream could never catch up on chunks that
            # play for no longer than they queue.
            size = min(size, int(max(slack_s / (2 * cost), _WAITS_PER_CHUNK * wait_s) / self._spec.frame_s))
            if self.patience(slack_s, available, cost) <= 0:
                size = min(size, available)
        return self._spec.whole_blocks(size, wanted)

    def patience(self, slack_s: float, available: int, cost: float) -> float:
        """How much longer the frames at hand may wait for company."""
        return slack_s - GUARD_S - 2 * cost * available * self._spec.frame_s

    def sent(self, frames: int) -> None:
        if self._sent_any:
            self._target = min(max(2 * frames, self._plan.frames), self._longest)
        self._sent_any = True

    def lead(self, wanted: int, slack_s: float) -> int:
        """Frames that may wait between the stages. A stream with little slack gets few, because on a
        shared device every frame made early takes time from a decoder that is late."""
        lead_s = min(_LEAD_RANGE_S[0] + max(slack_s, 0.0), _LEAD_RANGE_S[1])
        next_chunk = self.first_frames if not self._sent_any else wanted
        if not self._plan.adaptive:
            next_chunk = max(next_chunk, self._plan.frames)
        following = max(next_chunk, self._spec.alignment)  # ready by the time that the next is decoded
        return max(math.ceil(lead_s / self._spec.frame_s), next_chunk + following)


def start_delay(*, buffered_s: float, remaining_s: float, next_in_s: float, cost: float) -> float:
    """How long to hold the first audio back so that the listener never runs dry.

    `buffered_s` of audio is made and `remaining_s` is not. The next of it is expected in `next_in_s`, and
    the rest takes `cost` seconds for each second. On fast, idle hardware the answer is 0.
    """
    if remaining_s <= 0:
        return 0.0
    deficit_s = max(0.0, _COST_MARGIN * cost - 1) * _LENGTH_MARGIN * remaining_s
    return max(0.0, next_in_s + deficit_s - buffered_s)
