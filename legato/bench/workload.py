"""What a load test asks of a server."""

from collections.abc import Sequence
from dataclasses import dataclass

from legato.bench.sentences import SENTENCES


@dataclass(frozen=True)
class Listeners:
    """Clients that each hear a reply out in real time and then ask for the next, or retry if refused."""

    count: int


@dataclass(frozen=True)
class Arrivals:
    """Requests come at random (Poisson), whatever became of the earlier ones."""

    per_s: float


@dataclass(frozen=True)
class Conversations:
    """Clients that each keep a session open for many turns, with random think time, and then call again."""

    count: int
    talk_share: float = 1 / 3
    interrupted_share: float = 0.2
    """Of turns. The caller barges in at a random point."""
    turns: int = 12
    """In a call, on average."""
    burst_s: float = 0.0
    """Later turns wait for a multiple of this, and so begin together."""
    steady: bool = False
    """They join at the rate at which their turns will come later, in place of over the ramp. The load then
    starts as it goes on, and not with a peak in which all speak their first turn."""


@dataclass(frozen=True)
class Workload:
    """Who asks during a run, for how long, and with what texts."""

    demand: Listeners | Arrivals | Conversations
    duration_s: float = 30.0
    """No request starts after this."""
    ramp_s: float = 5.0
    """Listeners join evenly over this time. Throughput leaves it out; every other figure counts it."""
    drain_s: float = 15.0
    """How long replies may run on after `duration_s`, before they are cut off."""
    startup_buffer_s: float = 0.0
    """The players' own delay. Tell the target too, if it can use it."""
    texts: Sequence[str] = SENTENCES
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.ramp_s < self.duration_s:
            raise ValueError("the ramp must be shorter than the run")
