"""The steps of a run. Each starts other processes, so this one holds nothing on the device."""

import json
import math
import os
import re
import subprocess
import sys
import time
import wave
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.gpu.capacity import bracket
from benchmarks.reference_clip import reference_clip
from legato.bench import Summary
from legato.bench.sweep import is_gapless
from legato.deploy import Plan
from tests.support.servers import LEGATO, ROOT, start

_SHARED_TESTS = ("tests/nn", "tests/kernels", "tests/engine")
_TESTS = {
    "ming_tts": ("ming", "latent"),
    "ming_tts_moe": ("ming", "latent"),
    "voxcpm2": ("voxcpm2", "latent"),
}
_NOTABLE = re.compile(r"WARNING|ERROR|auto chose")
_DRAIN_S = 2


class StepError(Exception):
    pass


@dataclass(frozen=True)
class Setup:
    deploy: str
    plan: Plan
    device: str | None
    scratch: Path
    out: Path

    @property
    def device_flag(self) -> list[str]:
        return ["--device", self.device] if self.device else []


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise StepError((done.stdout + done.stderr)[-4000:] or f"ended with status {done.returncode}")
    return done.stdout


def describe_machine() -> dict[str, str]:
    code = "import torch; print(torch.cuda.get_device_name() if torch.cuda.is_available() else 'no GPU')"
    versions = run(sys.executable, "-m", "pip", "list", "--format=json", "--disable-pip-version-check")
    wanted = {"torch", "triton", "transformers", "numpy", "grpcio", "av"}
    return {
        "gpu": run(sys.executable, "-c", code).strip(),
        "cores": str(os.cpu_count()),
        "python": sys.version.split()[0],
        **{each["name"]: each["version"] for each in json.loads(versions) if each["name"] in wanted},
    }


def write_checkpoint(setup: Setup, full: bool) -> dict[str, float]:
    run(*LEGATO, "random-checkpoint", setup.plan.pipeline, setup.plan.model, *(["--full"] if full else []))
    files = (path for path in Path(setup.plan.model).rglob("*") if path.is_file())
    return {"gb": sum(path.stat().st_size for path in files) / 1e9}


def gpu_tests(setup: Setup) -> dict[str, str]:
    """Only files that have such a test are collected: the others import packages that are not here."""
    own = (f"tests/models/{name}" for name in _TESTS.get(setup.plan.pipeline, (setup.plan.pipeline,)))
    files = [path for folder in (*_SHARED_TESTS, *own) for path in sorted((ROOT / folder).glob("test_*.py"))]
    marked = [path for path in files if "mark.gpu" in path.read_text()]
    options = ["-q", "-m", "gpu", "--tb=short", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    return {"summary": run(sys.executable, "-m", "pytest", *options, *marked).strip().splitlines()[-1]}


def probe(setup: Setup, kernels: str, like: str | None) -> dict[str, Any]:
    """Kernel profiles and, against an earlier probe, how far the results lie apart."""
    out = setup.scratch / kernels
    earlier = setup.scratch / f"{like}.npz"
    command = [sys.executable, "-m", "benchmarks.gpu.probe", setup.deploy, setup.plan.model, kernels, out]
    run(*command, *setup.device_flag, *(["--like", earlier] if earlier.exists() else []))
    result = {"profiles": json.loads(out.with_suffix(".json").read_text())}
    if earlier.exists():
        ours, theirs = np.load(out.with_suffix(".npz")), np.load(earlier)
        result["agreement"] = {
            "with": like,
            "steps": len(theirs["step_tokens"]),
            "steps_with_equal_tokens": sum(map(np.array_equal, ours["step_tokens"], theirs["step_tokens"])),
            "step_latents_db": decibels(ours["step_latents"], theirs["step_latents"]),
            "code2wav_db": decibels(ours["audio"], theirs["audio"]),
        }
    return result


def decibels(ours: Any, reference: Any) -> float | None:
    """Signal over difference, at most 200. None if there is nothing to compare."""
    if ours.shape != reference.shape or not reference.any():
        return None
    signal, error = (float(np.square(x, dtype=np.float64).sum()) for x in (reference, ours - reference))
    return 10 * math.log10(signal / max(error, 1e-20 * signal))


def serve_and_load(setup: Setup, kernels: str, guess: int, trial_s: float, until: float) -> dict[str, Any]:
    """`legato bench` against `legato serve`: one listener, then as many as stay gapless."""
    clip, clip_file = reference_clip(), setup.scratch / "voice.wav"
    with wave.open(str(clip_file), "wb") as file:
        file.setparams((1, 2, clip.sample_rate, 0, "NONE", ""))
        file.writeframes((clip.samples * 32767).astype("<i2").tobytes())
    overrides = json.dumps({stage: {"kernels": kernels} for stage in "01"})
    flags = ["--model", setup.plan.model, "--stage-overrides", overrides, *setup.device_flag]
    trials: list[dict[str, Any]] = []
    began = time.monotonic()

    with start("serve", setup.deploy, "--grpc-port", 0, "--http-port", 0, *flags) as server:
        try:
            server.await_ready()
            ready_s = time.monotonic() - began

            def bench(listeners: int, seconds: float) -> Summary:
                load = ["--listeners", listeners, "--duration", seconds, "--drain", _DRAIN_S]
                voice = ["--ref-audio", clip_file, "--ref-text", clip.transcript]
                report = run(*LEGATO, "bench", "--server", server.grpc_address, *load, *voice, "--json")
                trials.append(json.loads(report)["runs"][0])
                return Summary(**{field.name: trials[-1][field.name] for field in fields(Summary)})

            limit_s = (bench(1, trial_s / 2).first_audio_p50_s or 0) + setup.plan.first_audio_budget_s
            bounds = bracket(
                lambda listeners: is_gapless(bench(listeners, trial_s), limit_s),
                guess,
                lambda: time.monotonic() + trial_s + _DRAIN_S < until,
            )
        except AssertionError as error:
            raise StepError(str(error)[-4000:]) from error
        finally:
            (setup.out / f"serve-{kernels}.log").write_text(server.log)
        notable = [line for line in server.log.splitlines() if _NOTABLE.search(line)]
    return {"ready_s": ready_s, "trials": trials, "capacity": asdict(bounds), "log": notable[:20]}
