"""One step of a run: its share of the time, and where its figures go."""

import signal
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.servers import ROOT

_KILL_AFTER_S = 5
_QUOTED_CHARACTERS = 4000


class StepError(Exception):
    """A step failed. The message is the end of its output."""

    def __init__(self, message: str) -> None:
        super().__init__(message[-_QUOTED_CHARACTERS:])


class OutOfTimeError(StepError):
    """A step was stopped at its deadline."""


@dataclass(frozen=True)
class Step:
    """What a step is given: its time limits, and where to record its figures."""

    record: Callable[..., None]
    """Adds its keyword arguments to this step's results, and writes the report."""
    aim: float
    """The end of its share, by `time.monotonic`. It starts nothing optional that would run beyond this."""
    deadline: float
    """When it is stopped."""

    @property
    def left_s(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def run(self, *command: object, on_line: Callable[[str], None] = lambda _: None) -> str:
        """Run a program and return its output. At the deadline it is interrupted, and soon after, killed."""
        lines = []
        with subprocess.Popen(
            list(map(str, command)), cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            timers = [
                threading.Timer(self.left_s, process.send_signal, [signal.SIGINT]),
                threading.Timer(self.left_s + _KILL_AFTER_S, process.kill),
            ]
            for timer in timers:
                timer.start()
            try:
                for line in process.stdout:
                    lines.append(line)
                    on_line(line)
                process.wait()
            finally:
                for timer in timers:
                    timer.cancel()
                process.kill()
        output = "".join(lines)
        if process.returncode:
            error = StepError if self.left_s else OutOfTimeError
            raise error(output or f"ended with status {process.returncode}")
        return output
