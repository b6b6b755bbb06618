"""The GPU command must work first time on a borrowed machine, so it runs here on a CPU."""

import json
import math
import sys
import time

import pytest

from benchmarks.gpu import steps
from benchmarks.gpu.__main__ import Task, attempt, main, measurements, parse
from benchmarks.gpu.clients import split
from benchmarks.gpu.report import Report
from benchmarks.gpu.step import OutOfTimeError, Step, StepError
from benchmarks.gpu.subject import make_subject
from legato.bench import Listeners, Workload

LONG_S = 600


@pytest.mark.slow
def test_it_serves_profiles_and_reports(tmp_path):
    # With these limits, replies are short and the search for the capacity ends within two trials.
    (deploy := tmp_path / "short.yaml").write_text(
        "base_config: voxcpm2\nlimits: {max_open_streams: 2}\n"
        "stages: [{stage_id: 0, default_sampling_params: {max_tokens: 12}}]"
    )
    quick = ["--trial-s", "0.5", "--listeners", "2", "--kernels", "torch", "--probe", "torch", "auto"]
    patient = ["--minutes", "20"]
    failed = main([str(deploy), "--device", "cpu", "--tiny", "--out", str(tmp_path), *quick, *patient])
    report = (tmp_path / "report.md").read_text()
    assert not failed, report
    results = json.loads((tmp_path / "report.json").read_text())
    tests = results["GPU tests"]
    assert tests["selected"] == tests.get("skipped", 0) + tests.get("passed", 0) > 0
    serving = results[f"{deploy}, kernels: torch"]
    assert serving["spoke_s"] > 0 and serving["alone"]["first_audio_p50_s"] > 0
    assert serving["trials"][0]["listeners"] == 2 <= serving["trials"][0]["requests"]
    assert results[f"{deploy}, kernels: torch, one process"]["spoke_s"] > 0
    assert results[f"{deploy}, the makers' package"]["eager"]["audio_per_s"] > 0
    agreement = results[f"{deploy}, steps with kernels: auto"]["agreement"]
    assert agreement["step_latents_db"] > 50 and agreement["code2wav_db"] > 50
    assert "### talker@1" in report and "aten::" in report


def test_kokoro_is_put_on_the_gpu_and_has_no_kernels_to_compare(tmp_path):
    subject = make_subject("kokoro", None, None, None, tmp_path / "scratch", tmp_path / "log")
    assert subject.device_flag == ["--device", "cuda"]
    tasks = measurements(parse(["kokoro"]), {"kokoro": subject})
    assert [task.name for task in tasks] == ["kokoro, kernels: auto", "kokoro, kernels: auto, one process"]


@pytest.mark.parametrize("listeners", [1, 5, 6, 7, 11, 200])
def test_listeners_of_several_processes_arrive_evenly_and_stop_together(listeners):
    shares = split(Workload(Listeners(listeners), duration_s=10, ramp_s=4), processes=6)
    arrivals = [
        delay_s + share.ramp_s * index / share.demand.count
        for share, delay_s in shares
        for index in range(share.demand.count)
    ]
    assert sorted(arrivals) == pytest.approx([4 * index / listeners for index in range(listeners)])
    assert all(delay_s + share.duration_s == pytest.approx(10) for share, delay_s in shares)


@pytest.mark.parametrize(
    ("code", "seconds", "ending"),
    [
        ("raise SystemExit('no card')", LONG_S, "error"),
        (f"__import__('time').sleep({LONG_S})", 0.5, "out_of_time"),
    ],
)
def test_a_step_that_fails_or_hangs_keeps_the_figures_that_it_had(tmp_path, code, seconds, ending):
    def work(step):
        step.record(early=1)
        assert "- early: 1" in (tmp_path / "report.md").read_text()
        step.run(sys.executable, "-c", code)

    attempt(Report("run", tmp_path), Task("step", 1, work), math.inf, time.monotonic() + seconds)
    assert json.loads((tmp_path / "report.json").read_text())["step"].keys() == {"early", ending, "took_s"}


def test_tests_that_were_stopped_go_on_where_they_were(tmp_path, monkeypatch):
    folder = tmp_path / "tests/nn"
    folder.mkdir(parents=True)
    (tmp_path / "pytest.ini").touch()
    (folder / "test_three.py").write_text(
        "import pathlib, pytest\n"
        "pytestmark = pytest.mark.gpu\n"
        "def test_first(): pass\n"
        "def test_second():\n"
        "    if not pathlib.Path('again').exists(): raise KeyboardInterrupt\n"
        "def test_third(): assert False\n"
    )
    monkeypatch.setattr(steps, "ROOT", tmp_path)
    monkeypatch.setattr("benchmarks.gpu.step.ROOT", tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    tests, figures = steps.GpuTests([]), {}

    class Interrupted(Step):
        def run(self, *command, on_line):
            with pytest.raises(StepError):
                super().run(*command, on_line=on_line)
            raise OutOfTimeError("")

    with pytest.raises(OutOfTimeError):
        tests(Interrupted(figures.update, math.inf, time.monotonic() + LONG_S))
    assert (figures, tests.finished) == ({"selected": 3, "passed": 1}, False)
    (tmp_path / "again").touch()
    with pytest.raises(StepError, match="test_third"):
        tests(Step(figures.update, math.inf, time.monotonic() + LONG_S))
    assert (figures, tests.finished) == ({"selected": 2, "passed": 1, "failed": 1}, True)
