"""Tests a pipeline on this machine's GPU, measures it through the three services, and profiles its kernels.

    scripts/gpu-run cosyvoice3
    scripts/gpu-run cosyvoice3 --device cpu --tiny

It needs no network: the weights are full-size and random. A step that fails does not stop the next, and the
report is written again after each.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.gpu import steps
from benchmarks.gpu.report import markdown
from legato.deploy import load_plan
from legato.errors import ConfigurationError, LegatoError
from legato.models.registry import PIPELINES

_CPU_LISTENERS, _GPU_LISTENERS = 2, 128


class Report:
    def __init__(self, title: str, folder: Path) -> None:
        self.title, self.folder = title, folder
        self.results: dict[str, dict[str, Any]] = {}

    def add(self, name: str, result: dict[str, Any]) -> None:
        self.results[name] = result
        (self.folder / "report.json").write_text(json.dumps(self.results, indent=2))
        (self.folder / "report.md").write_text(markdown(self.title, self.results))
        outcome = f"FAILED\n{result['error']}" if "error" in result else "done"
        print(f"{name}, {result['took_s']:.0f} s: {outcome}", flush=True)


def attempt(step: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    began = time.monotonic()
    try:
        result = step(*arguments)
    except steps.StepError as error:
        result = {"error": str(error)}
    return {**result, "took_s": time.monotonic() - began}


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("pipeline", help="a bundled profile, or a deploy file")
    add("--out", type=Path, default=Path("gpu-report"), help="a folder for the report and the servers' logs")
    add("--minutes", type=float, default=5, help="no further trial of capacity starts after this long")
    add("--trial-s", type=float, default=15, help="the length of one such trial")
    add("--listeners", type=int, help="where those trials start")
    kernels = ["auto", "triton", "torch"]
    add("--kernels", nargs="*", choices=kernels, default=["auto", "torch"], help="the settings to serve with")
    add("--probe", nargs="*", choices=kernels, default=["torch", "triton"], help="the settings to compare")
    add("--model", help="a checkpoint to use in place of random weights")
    add("--device", help="as for `legato serve`")
    add("--tiny", action="store_true", help="tiny random weights, to try the command")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    deadline = time.monotonic() + 60 * options.minutes
    options.out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        # The steps run in the project's root.
        deploy, model = (
            str(Path(name).resolve()) if Path(name).exists() else name
            for name in (options.pipeline, options.model or f"{scratch}/model")
        )
        plan = load_plan(deploy, model=model, device=options.device)
        if not PIPELINES[plan.pipeline].random_checkpoint:
            raise ConfigurationError(f"{plan.pipeline} does not run on a GPU: measure it with `legato bench`")
        setup = steps.Setup(deploy, plan, options.device, Path(scratch), options.out)
        weights = options.model or f"{'tiny' if options.tiny else 'full-size'} random weights"
        report = Report(f"{plan.pipeline}, on {weights}", options.out)

        with ThreadPoolExecutor() as pool:  # only the tests use the device
            first = {"machine": pool.submit(attempt, steps.describe_machine)}
            if not options.model:
                first["checkpoint"] = pool.submit(attempt, steps.write_checkpoint, setup, not options.tiny)
            first["GPU tests"] = pool.submit(attempt, steps.gpu_tests, setup)
            for name, future in first.items():
                report.add(name, future.result())
        for kernels in options.probe:
            like = None if kernels == options.probe[0] else options.probe[0]
            report.add(f"steps with kernels: {kernels}", attempt(steps.probe, setup, kernels, like))

        on_cpu = plan.talker.settings.device == "cpu"
        guess = options.listeners or (_CPU_LISTENERS if on_cpu else _GPU_LISTENERS)
        for done, kernels in enumerate(options.kernels):
            until = time.monotonic() + (deadline - time.monotonic()) / (len(options.kernels) - done)
            result = attempt(steps.serve_and_load, setup, kernels, guess, options.trial_s, until)
            report.add(f"serving with kernels: {kernels}", result)

    serving = {name: result for name, result in report.results.items() if "trials" in result}
    print(f"\n{markdown(report.title, serving)}\nThe whole report is {options.out / 'report.md'}")
    return any("error" in result for result in report.results.values())


if __name__ == "__main__":
    try:
        raise SystemExit(int(main()))
    except LegatoError as error:
        raise SystemExit(f"error: {error}") from None
