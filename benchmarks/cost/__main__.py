"""What a pipeline would cost on one H100. Modelled, not measured: docs/gpu.md has the method.

python -m benchmarks.cost cosyvoice3
python -m benchmarks.cost voxcpm2 --json
python -m benchmarks.cost voxcpm2 --detail talker@256
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from benchmarks.cost.summary import count_full_size, rounded, summarise
from benchmarks.pretend import Kernel, Totals
from benchmarks.pretend.device import Trace
from legato.deploy import load_plan
from legato.errors import ConfigurationError, LegatoError


def _print_table(title: str, rows: dict[str, dict[str, float]]) -> None:
    print(f"\n{title:28}{'kernels':>9}{'GFLOP':>11}{'GB':>9}{'ms':>9}")
    for name, row in rows.items():
        print(f"{name:28}{row['kernels']:9,}{row['gflop']:11,.1f}{row['gb']:9.2f}{row['ms']:9.2f}")


def _print_summary(summary: dict[str, Any]) -> None:
    slow, fast = summary["streams_by_compute"]
    print("Modelled on one H100, not measured.")
    print(
        f"streams: {summary['streams']} ({summary['streams_by_memory']} by memory, {slow}-{fast} by compute)"
    )
    print(f"first audio, device only: {summary['first_audio_ms']} ms")
    for name, stage in summary["stages"].items():
        print(f"{name}: " + ", ".join(f"{key} {value}" for key, value in stage.items()))
    _print_table("pass@rows", summary["passes"])
    for fault in summary["faults"]:
        print(f"fault: {fault}")


def _print_detail(name: str, trace: Trace) -> None:
    by_name: defaultdict[str, list[Kernel]] = defaultdict(list)
    for kernel in (kernel for burst in trace.bursts for part in burst.kernels for kernel in part):
        by_name[kernel.name].append(kernel)
    rows = {kernel: rounded(Totals.of(kernels)) for kernel, kernels in by_name.items()}
    _print_table(name, dict(sorted(rows.items(), key=lambda item: -item[1]["ms"])))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("pipeline", help="a bundled profile, or a deploy file")
    add("--json", action="store_true")
    add("--kernels", choices=["triton", "torch"], default="triton")
    add("--own-voices", action="store_true", help="every listener has a voice of its own")
    add("--stage-overrides", metavar="JSON", help="as for `legato serve`")
    add("--detail", nargs="+", default=[], metavar="PASS", help="list these passes' kernels")
    options = parser.parse_args(arguments)

    plan = load_plan(options.pipeline, stage_overrides=options.stage_overrides)
    talker, code2wav = count_full_size(plan, options.kernels, options.own_voices)
    summary, passes = summarise(talker, code2wav), talker.passes | code2wav.passes
    if options.json:
        print(json.dumps(summary, indent=2))
        return
    _print_summary(summary)
    for name in options.detail:
        if name not in passes:
            raise ConfigurationError(f"there is no pass '{name}'; choose from {', '.join(passes)}")
        _print_detail(name, passes[name])


if __name__ == "__main__":
    try:
        main()
    except LegatoError as error:
        raise SystemExit(f"error: {error}") from None
