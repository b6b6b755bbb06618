"""Models the bundled profiles, rewrites the figures that `legato check` quotes, and prints the docs' tables.

python -m benchmarks.cost.tables [PIPELINE ...]
"""

import json
import sys
from collections.abc import Sequence

from benchmarks.cost.summary import count_full_size, summarise
from benchmarks.stages import TALKER_ROWS
from legato.deploy import load_plan
from legato.deploy.row_costs import TABLE


def main(pipelines: Sequence[str]) -> None:
    summaries = {name: summarise(*count_full_size(load_plan(name))) for name in pipelines}
    table = json.loads(TABLE.read_bytes())
    table |= {name: summary["streams_by_talker_rows"] for name, summary in summaries.items()}
    lines = (f"  {json.dumps(name)}: {json.dumps(table[name])}" for name in sorted(table))
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    for name, summary in summaries.items():
        slow, fast = summary["streams_by_compute"]
        rows = " / ".join(str(stage["rows"]) for stage in summary["stages"].values())
        figures = (summary["streams"], f"{slow}-{fast}", summary["streams_by_memory"], rows)
        print(f"| `{name}` | {' | '.join(map(str, figures))} | {summary['first_audio_ms']:.0f} ms |")
    for name, summary in summaries.items():
        for step, cost in summary["passes"].items():
            print(f"| `{name}` | `{step}` | {' | '.join(f'{figure:,}' for figure in cost.values())} |")
        print(*summary["faults"], json.dumps(summary["stages"]), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:] or sorted(TALKER_ROWS))
