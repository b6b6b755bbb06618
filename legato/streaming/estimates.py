"""What the forecast must guess about speech: how long a text lasts, and how much a conversation talks."""

import math

from legato.streaming.costs import ErrorMeter

_MEMORY_S = 30.0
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


class TalkingShare:
    """The share of the last half minute or so that a conversation spoke. It fades while that is silent."""

    def __init__(self, now: float) -> None:
        self._spoken_s, self._elapsed_s = _USUAL_SHARE * _USUAL_SHARE_WEIGHT_S, _USUAL_SHARE_WEIGHT_S
        self._counted_at = now

    def add(self, audio_s: float, now: float) -> None:
        self._age(now)
        self._spoken_s += audio_s

    def at(self, now: float, unplayed_s: float = 0.0) -> float:
        """`unplayed_s` has been added, and its time has not come yet."""
        self._age(now)
        return min(1.0, max(0.0, self._spoken_s - unplayed_s) / self._elapsed_s)

    def _age(self, now: float) -> None:
        keep = math.exp((self._counted_at - now) / _MEMORY_S)
        self._spoken_s *= keep
        self._elapsed_s = self._elapsed_s * keep + _MEMORY_S * (1 - keep)
        self._counted_at = now
