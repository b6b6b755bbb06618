"""Runs a whole deployment on this host: one process for the gateway and for each stage replica."""

import contextlib
import dataclasses
import json
import logging
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from legato.deploy.placement import overbooked_gpus
from legato.deploy.plan import Plan
from legato.deploy.weights import check_weights
from legato.errors import ConfigurationError, UnavailableError
from legato.process.service import command, environment, load_launched_plan, require_services
from legato.process.socket_folder import socket_folder
from legato.transport.launch import BothStagesLaunch, GatewayLaunch, Launch, StageLaunch

logger = logging.getLogger(__name__)

_POLL_S = 0.05
_LONGEST_BACKOFF_S = 30.0
_STABLE_AFTER_S = 60.0
_STAGE_STOP_S = 8.0
_GATEWAY_STOP_S = 5.0
"""What the gateway gets beyond its `drain_timeout_s`."""


@dataclass(frozen=True)
class Addresses:
    """Where a gateway listens."""

    grpc_address: str
    http_url: str


class _Child:
    def __init__(self, service: str, settings: Launch) -> None:
        self.service, self._settings = service, settings
        self.backoff_s = 0.0
        self.restart_at: float | None = None
        self.start()

    def start(self) -> None:
        self.started_at, self.restart_at = time.monotonic(), None
        # A group of its own: Ctrl-C reaches only the supervisor, which stops things in the right order.
        self.process = subprocess.Popen(
            command(self.service),
            env=environment(self._settings),
            stdin=subprocess.PIPE,
            stdout=2,  # standard output may be carrying audio
            pass_fds=[] if self._settings.report_fd is None else [self._settings.report_fd],
            process_group=0,
        )

    def kill(self) -> None:
        """Also ends whatever it started, such as an engine's workers."""
        if self.process.stdin is not None and not self.process.stdin.closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.stdin.close()
        self.process.wait()


class Supervisor:
    """A context manager, whose exit drains the gateway and leaves no process behind."""

    def __init__(
        self, gateway: GatewayLaunch, first_metrics_port: int = 0, *, one_process: bool = False
    ) -> None:
        require_services()
        self._plan = load_launched_plan(gateway)
        check_weights(self._plan)
        for warning in overbooked_gpus(self._plan):
            logger.warning("%s", warning)
        self._pairs = {plan.name: _pairs(plan) if one_process else {} for plan in self._plan.served}
        if one_process and not any(self._pairs.values()):
            raise ConfigurationError("--one-process needs a talker and a code2wav on the same device")
        self._drain_timeout_s: float | None = None
        """The gateway's, which a reload may change. None until the gateway can take a signal."""
        self._launch, self._first_metrics_port = gateway, first_metrics_port
        self._stages: list[_Child] = []
        self._stopping = threading.Event()
        self._reload = threading.Event()
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Addresses:
        with contextlib.ExitStack() as cleanup:
            reports = self._start(cleanup)
            addresses = self._await_ready(reports)
            watcher = threading.Thread(target=self._watch, args=[reports], daemon=True)
            watcher.start()
            cleanup.callback(self._drain, watcher, reports)
            self._cleanup = cleanup.pop_all()
        return addresses

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def wait(self) -> int:
        """Until the gateway ends by itself; gives its exit status."""
        return self._gateway.process.wait()

    def reload(self) -> None:
        """Have the gateway read its file again, as soon as it can."""
        self._reload.set()

    def _start(self, cleanup: contextlib.ExitStack) -> int:
        folder = str(cleanup.enter_context(socket_folder()))
        reports, report_fd = os.pipe()
        cleanup.callback(os.close, reports)
        cleanup.callback(os.close, report_fd)
        wiring: dict[str, list[str]] = {"talker": [], "code2wav": []}
        for index, plan in enumerate(self._plan.served):
            addresses = {
                service: [f"unix:{folder}/{index}-{service}-{number}" for number in range(len(stage.devices))]
                for service, stage in (("talker", plan.talker), ("code2wav", plan.code2wav))
            }
            pairs = self._pairs[plan.name]
            for service, number in [(s, number) for s in addresses for number in range(len(addresses[s]))]:
                earlier = sum(map(len, wiring.values()))
                wiring[service].append(f"{plan.name}={addresses[service][number]}")
                if service == "code2wav" and number in pairs.values():
                    continue
                settings = StageLaunch(
                    address=addresses[service][number],
                    metrics_host=self._launch.host,
                    metrics_port=self._first_metrics_port and self._first_metrics_port + earlier,
                    log_level=self._launch.log_level,
                    report_fd=report_fd,
                    socket_folder=folder,
                )
                if service == "talker" and number in pairs:
                    partner = addresses["code2wav"][pairs[number]]
                    service, settings = "stages", BothStagesLaunch(**vars(settings), code2wav_address=partner)
                self._stages.append(_Child(service, settings))
                cleanup.callback(self._stages[-1].kill)
        gateway = dataclasses.replace(
            self._launch, talkers=wiring["talker"], code2wavs=wiring["code2wav"], report_fd=report_fd
        )
        self._gateway = _Child("gateway", gateway)
        cleanup.callback(self._gateway.kill)
        return reports

    def _await_ready(self, reports: int) -> Addresses:
        # With several models, a stage that dies is restarted, since it must not stop the other models.
        vital = [self._gateway] if self._plan.models else [self._gateway, *self._stages]
        while True:
            dead = [child for child in vital if child.process.poll() is not None]
            for report in self._read(reports):
                if "error" in report:
                    raise ConfigurationError(report["error"])
                return Addresses(**report)
            if dead:
                raise UnavailableError(
                    f"the {dead[0].service} process {_how_it_ended(dead[0])} while it was starting"
                )
            self._tend([child for child in self._stages if child not in vital])

    def _watch(self, reports: int) -> None:
        while not self._stopping.is_set():
            for report in self._read(reports):
                logger.error("%s", report["error"])
            self._tend(self._stages)

    def _read(self, reports: int) -> list[dict[str, Any]]:
        """The errors and addresses that come soon. Of several errors, the first is the cause of the rest."""
        lines = os.read(reports, 1 << 16) if select.select([reports], [], [], _POLL_S)[0] else b""
        found = [json.loads(line) for line in lines.splitlines()]
        for report in found:
            self._drain_timeout_s = report.pop("drain_timeout_s", self._drain_timeout_s)
        return list(filter(None, found))

    def _tend(self, stages: list[_Child]) -> None:
        """Passes a reload on, and restarts those of the stages that have died."""
        if self._reload.is_set() and self._drain_timeout_s is not None:
            self._reload.clear()
            self._gateway.process.send_signal(signal.SIGHUP)
        now = time.monotonic()
        for child in stages:
            if child.restart_at is not None:
                if now >= child.restart_at:
                    child.start()
            elif child.process.poll() is not None:
                child.kill()
                if now - child.started_at > _STABLE_AFTER_S:
                    child.backoff_s = 0.0
                logger.warning("a %s process %s; restarting it", child.service, _how_it_ended(child))
                child.restart_at = now + child.backoff_s
                child.backoff_s = min(2 * child.backoff_s + 0.25, _LONGEST_BACKOFF_S)

    def _drain(self, watcher: threading.Thread, reports: int) -> None:
        self._stopping.set()
        watcher.join()
        self._read(reports)
        gateway_stop_s = (self._drain_timeout_s or 0.0) + _GATEWAY_STOP_S
        for children, timeout_s in (([self._gateway], gateway_stop_s), (self._stages, _STAGE_STOP_S)):
            for child in children:
                child.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                for child in children:
                    child.process.wait(timeout_s)


def _pairs(plan: Plan) -> dict[int, int]:
    """The talker replicas that can share a process, each with the code2wav replica on its device."""
    if plan.talker.settings.engine != "native":
        raise ConfigurationError(
            "--one-process needs `engine: native`, since vLLM chooses its own CUDA streams"
        )
    pairs: dict[int, int] = {}
    for talker, device in enumerate(plan.talker.devices):
        for code2wav, its_device in enumerate(plan.code2wav.devices):
            if its_device == device and talker not in pairs and code2wav not in pairs.values():
                pairs[talker] = code2wav
    if pairs and plan.talker.settings.env != plan.code2wav.settings.env:
        raise ConfigurationError("--one-process needs both stages to have the same `env`")
    return pairs


def _how_it_ended(child: _Child) -> str:
    status = child.process.returncode
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"


@contextlib.contextmanager
def private_server(
    deploy: str | None = None,
    model: str | None = None,
    device: str | None = None,
    async_chunk: bool | None = None,
) -> Iterator[Addresses]:
    """A quiet deployment on free loopback ports."""
    gateway = GatewayLaunch(
        deploy=deploy,
        model=model,
        device=device,
        async_chunk=async_chunk,
        grpc_port=0,
        http_port=0,
        voices_dir=os.environ.get("LEGATO_VOICES_DIR"),
        log_level="error",
    )
    with Supervisor(gateway) as addresses:
        yield addresses
