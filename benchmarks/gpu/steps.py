"""The steps other than serving. Each starts other processes, so this one holds nothing on the device."""

import json
import math
import os
import re
import sys
from collections.abc import Collection
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.gpu.step import OutOfTimeError, Step, StepError
from benchmarks.gpu.subject import Subject
from tests.support.servers import LEGATO, ROOT

_PACKAGES = ("torch", "triton", "transformers", "numpy", "grpcio", "av")
_SHARED_TESTS = ("tests/nn", "tests/kernels", "tests/engine")
_MODEL_TESTS = {
    "ming_tts": ("ming", "latent"),
    "ming_tts_moe": ("ming", "latent"),
    "voxcpm2": ("voxcpm2", "latent"),
}
_OUTCOME = re.compile(r"(tests/.+::.+?) (PASSED|FAILED|ERROR|SKIPPED)\b")
_SELECTED = re.compile(r"collected (?:.* / )?(\d+) (?:selected|items?$)")


def describe_machine(step: Step) -> None:
    code = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else 'no GPU')"
    step.record(
        gpu=step.run(sys.executable, "-c", code).strip().splitlines()[-1],
        cores=os.cpu_count(),
        python=sys.version.split()[0],
        **{each.name: each.version for name in _PACKAGES for each in metadata.distributions(name=name)},
    )


def write_checkpoint(step: Step, subject: Subject, full: bool) -> None:
    plan = subject.plan
    step.run(*LEGATO, "random-checkpoint", plan.pipeline, plan.model, *(["--full"] if full else []))
    step.record(gb=sum(path.stat().st_size for path in Path(plan.model).rglob("*") if path.is_file()) / 1e9)


class GpuTests:
    """Runs the tests marked `gpu` while a step lasts. A second step goes on where the first was stopped."""

    def __init__(self, pipelines: Collection[str]) -> None:
        own = {f"tests/models/{name}" for each in pipelines for name in _MODEL_TESTS.get(each, (each,))}
        files = (
            path for folder in (*_SHARED_TESTS, *sorted(own)) for path in sorted(ROOT.glob(f"{folder}/*.py"))
        )
        # The other files import packages that the machine lacks.
        self._files = [path for path in files if "mark.gpu" in path.read_text()]
        self._done: list[str] = []
        self.finished = False

    def __call__(self, step: Step) -> None:
        outcomes: dict[str, list[str]] = {}

        def read(line: str) -> None:
            if selected := _SELECTED.search(line):
                step.record(selected=int(selected[1]))
            elif outcome := _OUTCOME.match(line):
                self._done.append(outcome[1])
                outcomes.setdefault(outcome[2].lower(), []).append(outcome[1])
                step.record(**{name: len(tests) for name, tests in outcomes.items() if name != "error"})

        options = [
            "-v",
            "-m",
            "gpu",
            "--tb=short",
            "-p",
            "no:cacheprovider",
            "--continue-on-collection-errors",
        ]
        options += [f"--deselect={test}" for test in self._done]
        self.finished = True
        try:
            step.run(sys.executable, "-u", "-m", "pytest", *options, *self._files, on_line=read)
        except OutOfTimeError as error:
            self.finished = False
            if failed := outcomes.get("failed", []) + outcomes.get("error", []):
                raise StepError("\n".join([str(error), *failed])) from error
            raise


def run_baseline(step: Step, subject: Subject) -> None:
    def read(line: str) -> None:
        if line.startswith('{"'):
            step.record(**json.loads(line))

    device = "cpu" if subject.plan.talker.settings.device == "cpu" else "cuda"
    command = [sys.executable, "-m", "benchmarks.gpu.baseline", subject.plan.model, subject.clip_file, device]
    step.run(*command, on_line=read)


def probe(step: Step, subject: Subject, kernels: str, like: str | None) -> None:
    """Kernel profiles and, against an earlier probe, how far the results lie apart."""
    out, earlier = subject.scratch / kernels, subject.scratch / f"{like}.npz"
    command = [sys.executable, "-m", "benchmarks.gpu.probe", subject.deploy, subject.plan.model, kernels, out]
    step.run(*command, *subject.device_flag, *(["--like", earlier] if earlier.exists() else []))
    step.record(profiles=json.loads(out.with_suffix(".json").read_text()))
    if earlier.exists():
        ours, theirs = np.load(out.with_suffix(".npz")), np.load(earlier)
        agreement = {
            "with": like,
            "steps": len(theirs["step_tokens"]),
            "steps_with_equal_tokens": sum(map(np.array_equal, ours["step_tokens"], theirs["step_tokens"])),
            "step_latents_db": decibels(ours["step_latents"], theirs["step_latents"]),
            "code2wav_db": decibels(ours["audio"], theirs["audio"]),
        }
        step.record(agreement=agreement)


def decibels(ours: Any, reference: Any) -> float | None:
    """Signal over difference, at most 200. None if there is nothing to compare."""
    if ours.shape != reference.shape or not reference.any():
        return None
    signal, error = (float(np.square(x, dtype=np.float64).sum()) for x in (reference, ours - reference))
    return 10 * math.log10(signal / max(error, 1e-20 * signal))
