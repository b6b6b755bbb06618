"""Pipelines from other packages, and the page that shows how to write one."""

import os
import re
import subprocess
import sys

import pytest

from legato.models.installed import installed_pipelines
from tests.support.programs import ROOT

_FILE = re.compile(r"^`([\w.]+)` [^\n]*:\n\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FAKE = "tests.support.fake_pipeline:FAKE"


def offer(folder, package, entry):
    metadata = folder / f"{package}-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[legato.pipelines]\n{entry}\n")


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("broken = no_such_module:PIPELINE", "no_such_module"),
        ("broken = os:no_such_name", "no_such_name"),
        ("broken = os:getcwd", "not a legato.contract.pipeline.Pipeline"),
        (f"broken = {FAKE}", "calls itself 'fake'"),
        ("piper = legato.models.piper:PIPELINE", "another pipeline has that name"),
    ],
)
def test_a_faulty_pipeline_is_reported_and_stops_no_other(tmp_path, monkeypatch, caplog, entry, reason):
    offer(tmp_path, "faulty", entry)
    offer(tmp_path, "sound", f"fake = {FAKE}")
    monkeypatch.syspath_prepend(tmp_path)
    assert installed_pipelines(["piper"]).keys() & {"broken", "piper", "fake"} == {"fake"}
    assert reason in caplog.text


def test_a_name_that_two_packages_offer_goes_to_neither(tmp_path, monkeypatch):
    for package in ("one", "other"):
        offer(tmp_path, package, f"fake = {FAKE}")
    monkeypatch.syspath_prepend(tmp_path)
    assert "fake" not in installed_pipelines([])


@pytest.mark.slow
def test_the_pages_example_installs_and_passes_the_contract_suite(tmp_path):
    source, site = tmp_path / "beeps", tmp_path / "site"
    source.mkdir()
    for name, content in _FILE.findall((ROOT / "docs/own-model.md").read_text()):
        (source / name).write_text(content)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}

    def python(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", *map(str, arguments)],
            cwd=ROOT,
            env=environment | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr
        return done.stdout

    python("pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, source)
    assert "beeps" in python("legato", "check", "beeps")
    outcome = python("pytest", "tests/contract", "-m", "", "-k", "beeps", f"--basetemp={tmp_path / 'suite'}")
    assert int(re.findall(r"(\d+) passed", outcome)[-1]) >= 8
