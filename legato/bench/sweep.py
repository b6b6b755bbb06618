"""Finds how many listeners or conversations a server carries without a gap."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from legato.bench.summary import Summary

MIN_CONTINUITY = 0.99
_PRECISION = 0.1


@dataclass(frozen=True)
class Capacity:
    """What a sweep found, and each of its runs by its size."""

    listeners: int
    """The most listeners, or conversations, that passed; 0 if one did not."""
    trials: dict[int, Summary]


def is_gapless(summary: Summary, max_first_audio_s: float) -> bool:
    """The bound on first audio keeps a server that queues from passing at any load."""
    return (
        summary.refused == summary.failed == 0
        and (summary.continuity or 0.0) >= MIN_CONTINUITY
        and (summary.first_audio_p95_s or 0.0) <= max_first_audio_s
    )


async def find_capacity(
    trial: Callable[[int], Awaitable[Summary]],
    *,
    start: int = 4,
    limit: int = 512,
    max_first_audio_s: float = 1.0,
) -> Capacity:
    """Double the count until a trial fails, then bisect to within a tenth."""
    trials: dict[int, Summary] = {}
    passed, failed, count = 0, None, min(start, limit)
    while True:
        trials[count] = await trial(count)
        if is_gapless(trials[count], max_first_audio_s):
            passed = count
        else:
            failed = count
        if passed == limit or (failed is not None and failed - passed <= max(1.0, passed * _PRECISION)):
            return Capacity(passed, dict(sorted(trials.items())))
        count = min(2 * passed, limit) if failed is None else (passed + failed) // 2
