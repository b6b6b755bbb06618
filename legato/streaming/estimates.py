"""What the forecast must estimate: how long a text lasts, how much is spoken, and how long messages queue."""

import math
from collections import deque

from legato.streaming.costs import ErrorMeter

_MEMORY_S = 30.0
_LAG_SAMPLES = 2
_USUAL_SHARE = 1 / 3
_USUAL_SHARE_WEIGHT_S = 10.0


class SpeakingRate:
    """Seconds of speech for a character, learnt from this server's segments. It bears only on timing."""

    def __init__(self) -> None:
        self._seconds, self._chars = 7.0, 100.0
        self._meter = ErrorMeter()

    @property
    def error(self) -> float:
        return self._meter.error

    def seconds(self, chars: int) -> float:
        return chars * self._seconds / self._chars

    def learn(self, chars: int, seconds: float) -> None:
        self._meter.observe(seconds, self.seconds(chars))
        self._seconds, self._chars = 0.98 * self._seconds + seconds, 0.98 * self._chars + chars


class Lag:
    """How long messages queue in the event loops at the two ends of a link, from their round trips."""

    def __init__(self) -> None:
        self._quickest_s = math.inf  # the network's own share
        self._latest_s = deque([0.0] * _LAG_SAMPLES, _LAG_SAMPLES)

    def observe(self, round_trip_s: float) -> None:
        self._quickest_s = min(self._quickest_s, round_trip_s)
        self._latest_s.append(round_trip_s - self._quickest_s)

    @property
    def seconds(self) -> float:
        """The least of the latest few, so that a queue counts only if it stands."""
        return min(self._latest_s)


class Throughput:
    """How much of something there has been each second, over about the last `memory_s`."""

    def __init__(self, memory_s: float) -> None:
        self._memory_s = memory_s
        self._rate, self._counted_at = 0.0, -math.inf

    def add(self, amount: float, now: float) -> None:
        self._rate, self._counted_at = self.at(now) + amount / self._memory_s, now

    def at(self, now: float) -> float:
        return self._rate * math.exp((self._counted_at - now) / self._memory_s)


class TalkingShare:
    """The share of the last half minute or so in which a session spoke. It fades during silence."""

    def __init__(self, now: float) -> None:
        self._spoken_s, self._elapsed_s = _USUAL_SHARE * _USUAL_SHARE_WEIGHT_S, _USUAL_SHARE_WEIGHT_S
        self._counted_at = now

    def add(self, audio_s: float, now: float) -> None:
        self._age(now)
        self._spoken_s += audio_s

    def at(self, now: float, unplayed_s: float = 0.0) -> float:
        """`unplayed_s` is audio that has been added, but that the listener has not heard yet."""
        self._age(now)
        return min(1.0, max(0.0, self._spoken_s - unplayed_s) / self._elapsed_s)

    def _age(self, now: float) -> None:
        keep = math.exp((self._counted_at - now) / _MEMORY_S)
        self._spoken_s *= keep
        self._elapsed_s = self._elapsed_s * keep + _MEMORY_S * (1 - keep)
        self._counted_at = now
