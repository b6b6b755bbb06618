import itertools
import json
import re
import subprocess
from pathlib import Path

import yaml

from tests.support.programs import ROOT, require

DASHBOARD = ROOT / "compose/grafana/dashboards/legato.json"


def promtool(*arguments):
    done = subprocess.run([require("promtool"), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_config_and_rules_are_valid():
    promtool("check", "config", ROOT / "compose/prometheus/prometheus.yml")


def test_rules_fire_when_they_should():
    cases = Path(__file__).with_name("rules_test.yml")
    promtool("test", "rules", cases)
    alerts = yaml.safe_load((ROOT / "compose/prometheus/alerts.yml").read_text())["groups"][0]["rules"]
    assert [alert["alert"] for alert in alerts if alert["alert"] not in cases.read_text()] == []


def test_panels_have_their_own_ids_and_places():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    cells = [
        cell
        for box in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(
            range(box["x"], box["x"] + box["w"]), range(box["y"], box["y"] + box["h"])
        )
    ]
    assert len(set(cells)) == len(cells) and max(x for x, _ in cells) < 24
    assert len({panel["id"] for panel in panels}) == len(panels)


def test_the_docs_list_every_metric_and_no_other():
    sources = [path for folder in ("legato", "services") for path in (ROOT / folder).rglob("*.py")]
    declared = re.findall(
        r'(Counter|Gauge|Histogram)\(\s*"(legato_\w+)"', "".join(p.read_text() for p in sources)
    )
    documented = re.findall(r"^\| `(legato_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert sorted(documented) == sorted(name + "_total" * (kind == "Counter") for kind, name in declared)
