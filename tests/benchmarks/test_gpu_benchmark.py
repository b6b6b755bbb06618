"""The GPU command must work first time on a borrowed machine, so it runs here on a CPU."""

import json

import pytest

from benchmarks.gpu.__main__ import main
from benchmarks.gpu.capacity import Bounds, bracket


@pytest.mark.slow
def test_it_serves_profiles_and_reports(tmp_path):
    quick = ["--minutes", "0", "--trial-s", "2", "--kernels", "torch", "--probe", "torch", "auto"]
    failed = main(["voxcpm2", "--device", "cpu", "--tiny", "--out", str(tmp_path), *quick])
    report = (tmp_path / "report.md").read_text()
    assert not failed, report
    results = json.loads((tmp_path / "report.json").read_text())
    assert "skipped" in results["GPU tests"]["summary"] or "passed" in results["GPU tests"]["summary"]
    agreement = results["steps with kernels: auto"]["agreement"]
    assert agreement["step_latents_db"] > 50 and agreement["code2wav_db"] > 50
    assert [trial["listeners"] for trial in results["serving with kernels: torch"]["trials"]] == [1, 2]
    assert "### talker@1" in report and "aten::" in report


@pytest.mark.parametrize("guess", [1, 40, 70, 900])
def test_the_search_closes_in_on_the_capacity(guess):
    bounds = bracket(lambda listeners: listeners <= 70, guess, has_time=lambda: True)
    assert 63 < bounds.passed <= 70 < bounds.failed <= 77


def test_without_time_the_search_says_what_one_trial_showed():
    assert bracket(lambda listeners: listeners <= 70, 40, has_time=lambda: False) == Bounds(40, None)
    assert bracket(lambda listeners: listeners <= 70, 90, has_time=lambda: False) == Bounds(0, 90)
