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

from legato.deploy import load_plan
from legato.deploy.plan import Plan
from legato.deploy.weights import check_weights
from legato.errors import ConfigurationError, UnavailableError
from legato.process.service import command, environment, require_services
from legato.process.socket_folder import socket_folder
from legato.transport.launch import BothStagesLaunch, GatewayLaunch, Launch, StageLaunch

logger = logging.getLogger(__name__)

_POLL_S = 0.05
_LONGEST_BACKOFF_S = 30.0
_STABLE_AFTER_S = 60.0
_STAGE_STOP_S = 8.0


@dataclass(frozen=True)
class Addresses:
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
        self._plan = load_plan(
            gateway.deploy,
            model=gateway.model,
            device=gateway.device,
            async_chunk=gateway.async_chunk,
            stage_overrides=gateway.stage_overrides,
        )
        check_weights(self._plan)
        self._pairs = _pairs(self._plan) if one_process else {}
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
            cleanup.callback(self._drain, watcher)
            self._cleanup = cleanup.pop_all()
        return addresses

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def wait(self) -> int:
        """Until the gateway ends by itself; gives its exit status."""
        return self._gateway.process.wait()

    def reload(self) -> None:
        """Have the gateway read its file again, as soon as it is ready."""
        self._reload.set()

    def _start(self, cleanup: contextlib.ExitStack) -> int:
        folder = str(cleanup.enter_context(socket_folder()))
        reports, report_fd = os.pipe()
        cleanup.callback(os.close, reports)
        cleanup.callback(os.close, report_fd)
        addresses = {
            service: [f"unix:{folder}/{service}-{number}" for number in range(len(stage.devices))]
            for service, stage in (("talker", self._plan.talker), ("code2wav", self._plan.code2wav))
        }
        replicas = [(service, number) for service in addresses for number in range(len(addresses[service]))]
        for place, (service, number) in enumerate(replicas):
            if service == "code2wav" and number in self._pairs.values():
                continue
            settings = StageLaunch(
                address=addresses[service][number],
                metrics_host=self._launch.host,
                metrics_port=self._first_metrics_port and self._first_metrics_port + place,
                log_level=self._launch.log_level,
                report_fd=report_fd,
                socket_folder=folder,
            )
            if service == "talker" and number in self._pairs:
                partner = addresses["code2wav"][self._pairs[number]]
                service, settings = "stages", BothStagesLaunch(**vars(settings), code2wav_address=partner)
            self._stages.append(_Child(service, settings))
            cleanup.callback(self._stages[-1].kill)
        gateway = dataclasses.replace(
            self._launch, talkers=addresses["talker"], code2wavs=addresses["code2wav"], report_fd=report_fd
        )
        self._gateway = _Child("gateway", gateway)
        cleanup.callback(self._gateway.kill)
        return reports

    def _await_ready(self, reports: int) -> Addresses:
        while True:
            dead = [child for child in (self._gateway, *self._stages) if child.process.poll() is not None]
            if report := _next_report(reports):
                if "error" in report:
                    raise ConfigurationError(report["error"])
                return Addresses(**report)
            if dead:
                raise UnavailableError(
                    f"the {dead[0].service} process {_how_it_ended(dead[0])} while it was starting"
                )

    def _watch(self, reports: int) -> None:
        """Restarts stages that die, and passes a reload on."""
        while not self._stopping.is_set():
            if report := _next_report(reports):
                logger.error("%s", report["error"])
            if self._reload.is_set():
                self._reload.clear()
                self._gateway.process.send_signal(signal.SIGHUP)
            now = time.monotonic()
            for child in self._stages:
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

    def _drain(self, watcher: threading.Thread) -> None:
        self._stopping.set()
        watcher.join()
        gateway_stop_s = self._plan.limits.drain_timeout_s + 5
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
    if not pairs:
        raise ConfigurationError("--one-process needs a talker and a code2wav on the same device")
    if plan.talker.settings.env != plan.code2wav.settings.env:
        raise ConfigurationError("--one-process needs both stages to have the same `env`")
    return pairs


def _next_report(reports: int) -> dict[str, str]:
    """Empty if none comes soon. Of several that came together, the first is the cause of the rest."""
    if not select.select([reports], [], [], _POLL_S)[0]:
        return {}
    report: dict[str, str] = json.loads(os.read(reports, 1 << 16).splitlines()[0])
    return report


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
