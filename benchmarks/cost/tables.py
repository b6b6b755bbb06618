"""Models the bundled profiles, and prints the table of docs/gpu.md.

python -m benchmarks.cost.tables [PIPELINE ...]
"""

import sys
from collections.abc import Sequence

from benchmarks.cost.summary import count_full_size, summarise
from benchmarks.stages import TALKER_ROWS
from legato.deploy import load_plan


def main(pipelines: Sequence[str]) -> None:
    for name in pipelines:
        summary = summarise(*count_full_size(load_plan(name)))
        slow, fast = summary["streams_by_compute"]
        rows = " / ".join(str(stage["rows"]) for stage in summary["stages"].values())
        figures = (summary["streams"], f"{slow}-{fast}", summary["streams_by_memory"], rows)
        print(f"| `{name}` | {' | '.join(map(str, figures))} | {summary['first_audio_ms']:.0f} ms |")
        for fault in summary["faults"]:
            print(fault, file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:] or sorted(TALKER_ROWS))
