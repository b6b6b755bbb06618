"""A run's results, as JSON and as Markdown. Both are written again whenever a figure comes."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from legato.bench.summary import milliseconds

Result = Mapping[str, Any]

_NOT_FIGURES = ("took_s", "error", "out_of_time")


class Report:
    """The results of a run, written to its folder again whenever one is added."""

    def __init__(self, title: str, folder: Path) -> None:
        self._title, self._folder = title, folder
        self._lock = threading.Lock()
        self.results: dict[str, dict[str, Any]] = {}

    def record(self, name: str, /, **figures: Any) -> None:
        with self._lock:
            self.results.setdefault(name, {}).update(figures)
            lines = [f"# {self._title}", "", self.overview()]
            for step, result in self.results.items():
                lines += ["", section(step, result)]
            self._write("report.json", json.dumps(self.results, indent=2))
            self._write("report.md", "\n".join(lines))

    def overview(self) -> str:
        """A row for each server, and for each way in which the baseline ran."""
        rows = []
        for name, result in self.results.items():
            if "log" in result or "ready_s" in result:
                speaks = "yes" if result.get("spoke_s") else "no" if "error" in result else None
                rows.append(
                    (name, speaks, *_alone(result.get("alone", {})), _capacity(result.get("trials", [])))
                )
            rows += [
                (f"{name}, {way}", "yes", *_alone(result[way]), None)
                for way in ("eager", "compiled")
                if way in result
            ]
        header = (
            "Step",
            "Speaks",
            "First audio alone, p50",
            "Seconds of audio a second, alone",
            "Gapless listeners",
        )
        return "\n".join(_table(header, rows))

    def _write(self, name: str, text: str) -> None:
        """A run that is killed leaves a whole file."""
        draft = self._folder / f"{name}.new"
        draft.write_text(text + "\n")
        draft.replace(self._folder / name)


def section(name: str, result: Result) -> str:
    took = f"{result['took_s']:.0f} s" if "took_s" in result else "running"
    lines = [f"## {name} ({took})", ""]
    if "ready_s" in result or "log" in result:
        lines += _serving(result)
    elif "profiles" in result:
        lines += _probe(result)
    else:
        lines += (f"- {key}: {_number(value)}" for key, value in result.items() if key not in _NOT_FIGURES)
    if "error" in result:
        lines += ("", "**Failed.**", "", "```", result["error"].strip(), "```")
    if "out_of_time" in result:
        lines += ("", "**Out of time.**")
    return "\n".join(lines)


def _alone(figures: Result) -> tuple[str, float | None]:
    return milliseconds(figures.get("first_audio_p50_s")), figures.get("audio_per_s")


def _capacity(trials: Sequence[Result]) -> str | None:
    passed = max((trial["listeners"] for trial in trials if trial["gapless"]), default=0)
    failed = min((trial["listeners"] for trial in trials if not trial["gapless"]), default=0)
    return ", ".join([f"at least {passed}"] * bool(passed) + [f"fewer than {failed}"] * bool(failed)) or None


def _serving(result: Result) -> Iterator[str]:
    yield f"Ready in {result['ready_s']:.0f} s." if "ready_s" in result else "It did not get ready."
    trials = [{"listeners": "1 caller", **result["alone"]}] if "alone" in result else []
    header = ("Listeners", "First audio p50", "p95", "Continuous", "Refused", "Failed", "Requests")
    rows = [
        (
            trial["listeners"],
            milliseconds(trial["first_audio_p50_s"]),
            milliseconds(trial["first_audio_p95_s"]),
            f"{trial['continuity'] or 0:.1%}",
            trial["refused"],
            trial["failed"],
            trial["requests"],
            trial["audio_per_s"],
            milliseconds(trial["client_lag_p99_s"]),
            trial.get("cores"),
        )
        for trial in (*trials, *result.get("trials", ()))
    ]
    if rows:
        yield from ("", *_table((*header, "Audio a second", "Client lag p99", "Cores"), rows))
    if result.get("log"):
        yield from ("", "```", *result["log"], "```")


def _probe(result: Result) -> Iterator[str]:
    yield from (f"- {key}: {_number(value)}" for key, value in result.get("agreement", {}).items())
    for name, step in result["profiles"].items():
        times = (
            f"{step['wall_ms']:.2f} ms, of which {step['device_ms']:.2f} in {step['launches']:,.0f} kernels"
        )
        yield from ("", f"### {name}: {times}", "")
        rows = ((f"`{kernel['name']}`", kernel["calls"], kernel["ms"]) for kernel in step["kernels"])
        yield from _table(("Kernel", "Calls", "ms"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    for row in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(map(_number, row))} |"


def _number(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_number(part)}" for key, part in value.items())
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else str(value)
