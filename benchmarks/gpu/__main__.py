"""Tests and measures pipelines on this machine's GPU, through the three services, within a set time.

    scripts/gpu-run all
    scripts/gpu-run cosyvoice3
    scripts/gpu-run all --device cpu --tiny

It needs no network: the weights are full-size and random. The steps that matter most come first, one that
fails does not stop the next, and the report is written again whenever a figure comes.
"""

import argparse
import os
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.gpu import steps
from benchmarks.gpu.report import Report, section
from benchmarks.gpu.serving import serve_and_load
from benchmarks.gpu.step import OutOfTimeError, Step, StepError
from benchmarks.gpu.subject import Subject, make_subject
from legato.errors import LegatoError

ALL = ("cosyvoice3", "voxcpm2", "indextts2", "ming_tts", "ming_tts_moe", "kokoro")
_SHARED_BOTH_WAYS = 2
"""The first pipelines of a run are also served in one process."""
_OVERRUN = 2
"""A step that hangs is stopped after this many times its share, or its weight if that is more."""


class Task(NamedTuple):
    name: str
    weight: float
    """Tasks share the time that is left by their weights, which are about their seconds on an H100."""
    work: Callable[[Step], None]


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("pipelines", nargs="+", help="`all`, or bundled profiles and deploy files")
    add("--out", type=Path, default=Path("gpu-report"), help="a folder for the report and the servers' logs")
    add("--minutes", type=float, default=9.5, help="the time for the whole run")
    add("--trial-s", type=float, default=10, help="the length of one trial of capacity")
    add("--listeners", type=int, help="where those trials start")
    kernels = ["auto", "triton", "torch"]
    add("--kernels", nargs="*", choices=kernels, help="the settings to serve with")
    add("--probe", nargs="*", choices=kernels, help="the settings to profile and compare")
    add("--skip", nargs="+", choices=["tests", "one-process", "baseline"], default=[], help="steps to omit")
    add("--model", help="a checkpoint to use in place of random weights")
    add("--device", help="as for `legato serve`")
    add("--tiny", action="store_true", help="tiny random weights, to try the command")
    options = parser.parse_args(arguments)

    names = (each for name in options.pipelines for each in (ALL if name == "all" else [name]))
    options.pipelines = list(dict.fromkeys(names))
    alone = len(options.pipelines) == 1
    if options.model and not alone:
        parser.error("--model goes with one pipeline")
    if not (
        options.minutes > 0 and options.trial_s > 0 and (options.listeners is None or options.listeners > 0)
    ):
        parser.error("--minutes, --trial-s and --listeners must be above 0")
    if options.kernels is None:
        options.kernels = ["auto", "torch"] if alone else ["auto"]
    if options.probe is None:
        options.probe = ["torch", "triton"] if alone else []
    return options


def measurements(options: argparse.Namespace, subjects: dict[str, Subject]) -> list[Task]:
    """The tasks that need the card to themselves, with the most wanted figures first."""

    def serving(name: str, kernels: str, one_process: bool = False) -> Task:
        title = f"{name}, kernels: {kernels}" + (", one process" if one_process else "")
        work = partial(
            serve_and_load,
            subject=subjects[name],
            kernels=kernels,
            one_process=one_process,
            trial_s=options.trial_s,
        )
        return Task(title, 70 if name in leading else 55, work)

    leading, usual = list(subjects)[:_SHARED_BOTH_WAYS], options.kernels[:1]
    tasks = [serving(name, kernels) for kernels in usual for name in subjects]
    if "one-process" not in options.skip:
        tasks += [serving(name, kernels, one_process=True) for kernels in usual for name in leading]
    for name, subject in subjects.items():
        if subject.plan.pipeline == "voxcpm2" and "baseline" not in options.skip:
            tasks.append(
                Task(f"{name}, the makers' package", 55, partial(steps.run_baseline, subject=subject))
            )
        for kernels in options.probe if subject.is_large else ():
            like = None if kernels == options.probe[0] else options.probe[0]
            work = partial(steps.probe, subject=subject, kernels=kernels, like=like)
            tasks.append(Task(f"{name}, steps with kernels: {kernels}", 50, work))
    large = [name for name, subject in subjects.items() if subject.is_large]
    return tasks + [serving(name, kernels) for kernels in options.kernels[1:] for name in large]


def attempt(report: Report, task: Task, aim: float, deadline: float) -> None:
    began, record = time.monotonic(), partial(report.record, task.name)
    try:
        if began >= deadline:
            raise OutOfTimeError("")
        task.work(Step(record, aim, deadline))
    except OutOfTimeError:
        record(out_of_time=True)
    except (StepError, LegatoError) as error:
        record(error=str(error))
    except Exception:  # a fault of this program's own must not waste the rest of the machine's time
        record(error=traceback.format_exc())
    record(took_s=time.monotonic() - began)
    print(section(task.name, report.results[task.name]), end="\n\n", flush=True)


def run(options: argparse.Namespace, subjects: dict[str, Subject], report: Report, end: float) -> None:
    def share_s(task: Task, later: Sequence[Task]) -> float:
        return (end - time.monotonic()) * task.weight / sum(each.weight for each in (task, *later))

    tests = steps.GpuTests({subject.plan.pipeline for subject in subjects.values()})
    first_tests, tasks = Task("GPU tests", 60, tests), measurements(options, subjects)
    preparing = [Task("machine", 0, steps.describe_machine)]
    for name, subject in subjects.items() if not options.model else ():
        work = partial(steps.write_checkpoint, subject=subject, full=not options.tiny)
        preparing.append(Task(f"{name}, checkpoint", 0, work))

    # The tests have the card while the checkpoints are written, which would disturb any timing.
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
        for task in preparing:
            pool.submit(attempt, report, task, end, end)
        if "tests" not in options.skip:
            aim = time.monotonic() + share_s(first_tests, tasks)
            attempt(report, first_tests, aim, aim)
            if not tests.finished:
                tasks.append(Task("GPU tests, the rest", 1, tests))
    for done, task in enumerate(tasks, start=1):
        now, seconds = time.monotonic(), share_s(task, tasks[done:])
        attempt(report, task, now + seconds, min(end, now + _OVERRUN * max(seconds, task.weight)))


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    end = time.monotonic() + 60 * options.minutes
    options.out.mkdir(parents=True, exist_ok=True)
    log_file = options.out / "servers.log"
    log_file.unlink(missing_ok=True)
    weights = options.model or f"{'tiny' if options.tiny else 'full-size'} random weights"
    report = Report(f"{', '.join(options.pipelines)}, on {weights}", options.out)
    with TemporaryDirectory() as scratch:
        subjects = {
            name: make_subject(
                name, options.model, options.device, options.listeners, Path(scratch, str(index)), log_file
            )
            for index, name in enumerate(options.pipelines)
        }
        run(options, subjects, report, end)
    print(f"{report.overview()}\n\nThe whole report is {options.out / 'report.md'}")
    return any("error" in result for result in report.results.values())


if __name__ == "__main__":
    try:
        raise SystemExit(int(main()))
    except LegatoError as error:
        raise SystemExit(f"error: {error}") from None
