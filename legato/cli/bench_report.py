"""What `legato bench` prints."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import typer

from legato.bench import Arrivals, Conversations, Listeners, Run, Summary, Workload
from legato.bench.summary import milliseconds
from legato.cli.tables import print_table

_NOTABLE_LAG_S = 0.05


def label(workload: Workload) -> str:
    match workload.demand:
        case Listeners(count):
            return f"{count} listener{'s' if count > 1 else ''}"
        case Conversations(count):
            return f"{count} conversation{'s' if count > 1 else ''}"
        case Arrivals(per_s):
            return f"{per_s:g} arrivals/s"


def describe(run: Run, summary: Summary) -> dict[str, Any]:
    demand = run.workload.demand
    return {
        "listeners": demand.count if isinstance(demand, Listeners) else None,
        "arrivals_per_s": demand.per_s if isinstance(demand, Arrivals) else None,
        "conversations": demand.count if isinstance(demand, Conversations) else None,
        "duration_s": run.workload.duration_s,
        "startup_buffer_s": run.workload.startup_buffer_s,
        **dataclasses.asdict(summary),
    }


def _figures(summary: Summary) -> dict[str, str]:
    return {
        "Requests": str(summary.requests),
        "Refused": str(summary.refused),
        **({"Of them, later turns": str(summary.later_turns_refused)} if summary.later_turns_refused else {}),
        "Failed": str(summary.failed),
        "Unfinished": str(summary.unfinished),
        "Continuous": "-" if summary.continuity is None else f"{summary.continuity:.1%}",
        "First audio p50": milliseconds(summary.first_audio_p50_s),
        "First audio p95": milliseconds(summary.first_audio_p95_s),
        "First audio max": milliseconds(summary.first_audio_max_s),
        "Silent padding p50": milliseconds(summary.padding_p50_s),
        "Underrun p95": milliseconds(summary.underrun_p95_s),
        "Underrun max": milliseconds(summary.underrun_max_s),
        "Refusal p95": milliseconds(summary.refusal_p95_s),
        "Replies/s": f"{summary.replies_per_s:.2f}",
        "Audio s/s": f"{summary.audio_per_s:.1f}",
    }


def print_runs(runs: Sequence[Run], summaries: Sequence[Summary], capacity: int | None, limit: int) -> None:
    figures = [_figures(summary) for summary in summaries]
    if capacity is None:
        print_table(["", label(runs[0].workload)], figures[0].items())
        return
    shown = ["Refused", "Failed", "Continuous", "First audio p95", "Audio s/s"]
    rows = [
        [label(run.workload), *(row[name] for name in shown)] for run, row in zip(runs, figures, strict=True)
    ]
    print_table(["", *shown], rows)
    unit = " conversations" if isinstance(runs[0].workload.demand, Conversations) else ""
    typer.echo(f"\nGapless capacity: {'at least ' if capacity == limit else ''}{capacity}{unit}")


def warn(summaries: Sequence[Summary]) -> None:
    for summary in summaries:
        for message, count in summary.errors.items():
            typer.echo(f"Warning: {count} failed: {message}", err=True)
    lag_s = max(summary.client_lag_p99_s or 0.0 for summary in summaries)
    if lag_s > _NOTABLE_LAG_S:
        typer.echo(
            f"Warning: the client itself ran up to {milliseconds(lag_s)} late, which is counted", err=True
        )
