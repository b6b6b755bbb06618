"""On PYTHONPATH, this gives each stage's process a device that computes nothing and only takes time.

A graph's replay returns at once, and extends the device's queue by its modelled length. A download waits for
that queue. All else is the stage's own code, on tiny weights, where an operation costs about what launching
it on a GPU does. This file imports nothing from `benchmarks`, because it also runs in other checkouts.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_PASSES = {
    "_prefill_pass": "prefill",
    "_decode_pass": "talker",
    "flow_runner": "flow",
    "hift_runner": "hift",
    "decoder": "vae",
}
"""By the name of the function that a graph holds, or of its module."""


class WaitingDevice:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._ms, self._token = settings["ms"], settings["token"]
        self._log = os.open(settings["log"], os.O_WRONLY | os.O_APPEND)
        self._idle_at = 0.0

    def record(self, function: Callable[..., Any], inputs: Sequence[Any]) -> tuple[Any, Any]:
        from legato.nn.graphs import Recording

        output = function(*inputs)
        while isinstance(function, partial):
            function = function.func
        name = _PASSES.get(function.__name__) or _PASSES[function.__module__.rpartition(".")[2]]
        ms = self._ms[name]
        # Every replay leaves this output as it is, so make it speech that goes on, and audio that is heard.
        if name == "talker":
            output[:, :2], output[:, 2] = 0, self._token
        elif name in ("hift", "vae"):
            output.uniform_(-0.3, 0.3)
        if name == "vae":
            ms += self._ms["vae patch"] * inputs[0].shape[1]
        return output, Recording(inputs, partial(self._queue, name, ms / 1000), output)

    def download(self, tensor: Any) -> Callable[[], Any]:
        copy, arrives_at = tensor.clone(), self._idle_at

        def wait() -> Any:
            _sleep_until(arrives_at)
            return copy

        return wait

    @contextmanager
    def downloads(self, device: object) -> Iterator[Callable[[Any], Any]]:
        yield lambda tensor: tensor.clone().numpy()
        _sleep_until(self._idle_at)

    def _queue(self, name: str, seconds: float) -> None:
        start = max(time.monotonic(), self._idle_at)
        self._idle_at = start + seconds
        os.write(self._log, f"{name} {start} {self._idle_at}\n".encode())


def _sleep_until(moment: float) -> None:
    if (left := moment - time.monotonic()) > 0:
        time.sleep(left)


def _install(settings: dict[str, Any]) -> None:
    from legato.nn import graphs

    if not Path(graphs.__file__).is_relative_to(settings["checkout"]):
        sys.exit(f"the stage runs {graphs.__file__}, which is not in {settings['checkout']}")
    waiting = WaitingDevice(settings)
    vars(graphs).update(recorder_for=lambda _: waiting)
    # An older checkout keeps these two functions in the last two modules.
    for module in filter(find_spec, ("legato.nn.transfer", "legato.nn.device", "legato.nn.download")):
        vars(import_module(module)).update(download=waiting.download, downloads=waiting.downloads)


if sys.orig_argv[-1] in ("legato_talker", "legato_code2wav"):
    _install(json.loads(os.environ["WAITING_DEVICE"]))
