"""What work falls due on a replica, and when. Admission, the start hold and chunk sizes all ask this.

Serving the least slack first meets every deadline exactly when, for every horizon, the work that falls due
within it fits in it. A turn's work falls due at playback speed, from when its slack is spent until its audio
is complete, so a replica may carry more turns than it could sustain while some are far ahead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from legato.streaming.costs import Costs

GUARD_S = 0.35
"""Audio is due this long before it plays. So a turn with less slack goes before a newcomer."""


class Demand(NamedTuple):
    """What one turn, or one silent conversation, will ask of a replica."""

    audio_s: float = 0.0
    """Still to be made of the text that has come."""
    share_after: float = 0.0
    """The share of the time that it will speak after that, going by its past. 0 if it has ended."""
    slack_s: float | None = None
    """None until its listener's clock runs."""
    prefill_s: float = 0.0
    """The length of a first segment that is yet to begin."""
    playback_rate: float = 1.0
    """Above 1 when the gateway speeds the audio up."""
    weight: float = 1.0
    """What its voice costs, in times the replica's first model."""
    runs_on: bool = False
    """More text may follow without a break, so it must be allowed for as if it never ended."""

    @property
    def allowance(self) -> float:
        return 1.0 if self.runs_on else self.share_after


class Neighbour(NamedTuple):
    """The other stage, where it competes for the same device."""

    costs: Costs
    busy: float
    pressed: bool = False
    """It must finish turns as fast as it can."""


@dataclass(frozen=True)
class Capacity:
    """What a replica has measured of itself."""

    costs: Costs
    error: float = 0.0
    busy: float = 0.0
    """The share of the last seconds that it spent in steps."""
    wait_s: float = 0.0
    """What other turns add to an urgent one's step."""
    neighbour: Neighbour | None = None
    lag_s: float = 0.0
    """What busy event loops add to a round trip from the gateway."""

    @property
    def margin(self) -> float:
        """Every forecast of work is multiplied by this."""
        return 1 + self.error

    def cost(self, turns: float) -> float:
        """Seconds of the device for a second of audio, with the margin."""
        return self._of_the_device(lambda costs: costs.per_audio_second(turns))

    def prefill(self, segment_s: float) -> float:
        return self._of_the_device(lambda costs: costs.per_start * segment_s)

    def _of_the_device(self, seconds: Callable[[Costs], float]) -> float:
        """Stages on one device are one resource, so their work adds up. But each one's timings include
        waiting for the other: while both are busy, each has half of the device."""
        if (other := self.neighbour) is None:
            return self.margin * seconds(self.costs)
        own_s, others_s = (
            seconds(self.costs) * (1 - other.busy / 2),
            seconds(other.costs) * (1 - self.busy / 2),
        )
        return self.margin * (own_s + others_s)


class Forecast:
    def __init__(self, capacity: Capacity, demands: Sequence[Demand]) -> None:
        self._capacity, self._demands = capacity, demands
        self._cost = capacity.cost(sum(1 if demand.audio_s else demand.allowance for demand in demands))
        self._prefills_s = capacity.prefill(sum(demand.weight * demand.prefill_s for demand in demands))

    def work_s(self, horizon_s: float) -> float:
        """The work that falls due within this time."""
        audio_s = sum(change * (horizon_s - at_s) for at_s, change in self._changes() if at_s < horizon_s)
        return self._prefills_s + self._cost * audio_s

    def lateness_s(self, from_s: float) -> float:
        """The most by which work overruns a horizon of `from_s` or more, until all known audio is made."""
        overruns, audio_s, rate, previous_s = [], 0.0, 0.0, 0.0
        for horizon_s, change in sorted([(from_s, 0.0), *self._changes()]):
            audio_s += rate * (horizon_s - previous_s)
            rate, previous_s = rate + change, horizon_s
            if horizon_s >= from_s:
                overruns.append(self._prefills_s + self._cost * audio_s - horizon_s)
        return max(overruns)

    def lasting_load(self, extra_turns: float = 0.0) -> float:
        """The share of the device that is taken after that, with this many more turns that never end."""
        turns = extra_turns + sum(demand.allowance for demand in self._demands)
        rate = extra_turns + sum(d.weight * d.allowance * d.playback_rate for d in self._demands)
        return self._capacity.cost(turns) * rate

    def _changes(self) -> Iterator[tuple[float, float]]:
        """When audio begins to fall due faster or slower, and by how much."""
        # A decoder that works in blocks owes each one whole before it plays: on average, half a block sooner.
        early_s = self._capacity.costs.block_s / 2
        for demand in self._demands:
            rate, slack_s = demand.playback_rate, demand.slack_s
            begin_s = 0.0 if slack_s is None else max(slack_s, 0.0) - GUARD_S - early_s / rate
            yield begin_s, demand.weight * rate
            yield begin_s + demand.audio_s / rate, (demand.allowance - 1) * demand.weight * rate
