"""A run's results as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from legato.bench.summary import milliseconds


def markdown(title: str, results: Mapping[str, Mapping[str, Any]]) -> str:
    lines = [f"# {title}"]
    for name, result in results.items():
        lines += ["", f"## {name} ({result['took_s']:.0f} s)", "", *_section(result)]
    return "\n".join(lines) + "\n"


def _section(result: Mapping[str, Any]) -> Iterator[str]:
    if "error" in result:
        yield from ("**Failed.**", "", "```", result["error"].strip(), "```")
    elif "trials" in result:
        yield from _serving(result)
    elif "profiles" in result:
        yield from _probe(result)
    else:
        yield from (f"- {key}: {_number(value)}" for key, value in result.items() if key != "took_s")


def _serving(result: Mapping[str, Any]) -> Iterator[str]:
    passed, failed = result["capacity"]["passed"], result["capacity"]["failed"]
    above = f"fewer than {failed}" if failed else "and no trial failed"
    yield from (f"Ready in {result['ready_s']:.0f} s. Gapless listeners: at least {passed}, {above}.", "")
    yield from _table(
        (
            "Listeners",
            "First audio p50",
            "p95",
            "Continuous",
            "Refused",
            "Failed",
            "Requests",
            "Client lag p99",
        ),
        (
            (
                trial["listeners"],
                milliseconds(trial["first_audio_p50_s"]),
                milliseconds(trial["first_audio_p95_s"]),
                f"{trial['continuity'] or 0:.1%}",
                trial["refused"],
                trial["failed"],
                trial["requests"],
                milliseconds(trial["client_lag_p99_s"]),
            )
            for trial in result["trials"]
        ),
    )
    if result["log"]:
        yield from ("", "```", *result["log"], "```")


def _probe(result: Mapping[str, Any]) -> Iterator[str]:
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
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else str(value)
