"""A run's figures. First audio, continuity and refusals go together: each can be bought with the rest."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from legato.bench.load import Run
from legato.bench.reply import Status


@dataclass(frozen=True)
class Summary:
    """The figures of one run. A figure is None if there was nothing to measure it on."""

    requests: int
    admitted: int
    refused: int
    later_turns_refused: int
    """Of conversations that had been admitted. Counted in `refused` too."""
    failed: int
    unfinished: int
    continuity: float | None
    """The share of admitted replies heard without a gap. One that failed or stayed silent counts against."""
    first_audio_p50_s: float | None
    first_audio_p95_s: float | None
    first_audio_max_s: float | None
    """Of admitted replies, start-up buffer and padding included."""
    padding_p50_s: float | None
    underrun_p95_s: float | None
    underrun_max_s: float | None
    refusal_p95_s: float | None
    """How long a refusal took."""
    replies_per_s: float
    audio_per_s: float
    """Seconds of audio delivered each second. Both rates are taken from the ramp to the run's end."""
    client_lag_p99_s: float | None
    errors: dict[str, int]

    def __str__(self) -> str:
        continuity = "-" if self.continuity is None else f"{self.continuity:.1%}"
        return (
            f"first audio p50 {milliseconds(self.first_audio_p50_s)}, "
            f"p95 {milliseconds(self.first_audio_p95_s)}; "
            f"{continuity} continuous; {self.refused} refused and {self.failed} failed of {self.requests}; "
            f"{self.replies_per_s:.2f} replies/s"
        )


def summarise(run: Run) -> Summary:
    counts = Counter(reply.status for reply in run.replies)
    refusals = [reply.ended_at - reply.asked_at for reply in run.replies if reply.status is Status.REFUSED]
    admitted = [reply for reply in run.replies if reply.status is not Status.REFUSED]
    # A quick failure is not a quick start, but a wait that was cut off is at least that long.
    first_audio = [
        r.first_audio_s for r in admitted if r.heard_at is not None or r.status is Status.UNFINISHED
    ]
    underruns = [reply.underrun_s for reply in admitted if reply.deliveries]
    start, end = run.started_at + run.workload.ramp_s, run.started_at + run.workload.duration_s
    completed = sum(reply.status is Status.COMPLETE and start <= reply.ended_at < end for reply in admitted)
    audio_s = sum(part.audio_s for reply in admitted for part in reply.deliveries if start <= part.at < end)
    return Summary(
        requests=len(run.replies),
        admitted=len(admitted),
        refused=counts[Status.REFUSED],
        later_turns_refused=sum(reply.status is Status.REFUSED and reply.turn > 0 for reply in run.replies),
        failed=counts[Status.FAILED],
        unfinished=counts[Status.UNFINISHED],
        continuity=sum(reply.continuous for reply in admitted) / len(admitted) if admitted else None,
        first_audio_p50_s=percentile(first_audio, 50),
        first_audio_p95_s=percentile(first_audio, 95),
        first_audio_max_s=percentile(first_audio, 100),
        padding_p50_s=percentile([reply.padding_s for reply in admitted if reply.deliveries], 50),
        underrun_p95_s=percentile(underruns, 95),
        underrun_max_s=percentile(underruns, 100),
        refusal_p95_s=percentile(refusals, 95),
        replies_per_s=completed / (end - start),
        audio_per_s=audio_s / (end - start),
        client_lag_p99_s=percentile(run.lags_s, 99),
        errors=dict(Counter(str(reply.error) for reply in admitted if reply.error).most_common(5)),
    )


def percentile(values: Sequence[float], rank: float) -> float | None:
    """By nearest rank, so that the figure is one that was measured."""
    return sorted(values)[max(0, math.ceil(len(values) * rank / 100) - 1)] if values else None


def milliseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1000:,.0f} ms"
