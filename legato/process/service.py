"""How the CLI starts a service: what it tells the process, and the process's side of that."""

import asyncio
import dataclasses
import json
import logging
import os
import shutil
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, NoReturn, TypeVar

from legato.errors import ConfigurationError, LegatoError
from legato.process.logs import start_logging
from legato.transport.launch import GatewayLaunch, Launch

if TYPE_CHECKING:
    from legato.deploy import Plan

# Settings travel in the environment, because they hold secrets and a command line is public.
_VARIABLE = "_LEGATO_LAUNCH"


SomeLaunch = TypeVar("SomeLaunch", bound=Launch)


def require_services() -> None:
    for module in ("numpy", "grpc_health", "prometheus_client", "uvloop"):
        if find_spec(module) is None:
            raise ConfigurationError(
                f"running a server needs Legato's `serve` extra ({module} is missing): "
                "install it again with [serve] after its name or path"
            )


def command(service: str) -> list[str]:
    # -P keeps a `legato` folder in the working directory from shadowing the package.
    return [
        sys.executable,
        "-P",
        "-m",
        "legato.process.both_stages" if service == "stages" else f"legato_{service}",
    ]


def environment(launch: Launch) -> dict[str, str]:
    defaults = {"GRPC_VERBOSITY": "NONE", "GRPC_ENABLE_FORK_SUPPORT": "0"}
    return {**defaults, **os.environ, _VARIABLE: json.dumps(dataclasses.asdict(launch))}


def become(service: str, launch: Launch) -> NoReturn:
    """Replace this process with the service, so that signals reach it directly."""
    require_services()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until the service can take one
    os.execve(sys.executable, command(service), environment(launch))


def report(launch: Launch, **facts: object) -> None:
    """Tell the supervisor, if there is one."""
    if launch.report_fd is not None:
        os.write(launch.report_fd, json.dumps(facts).encode() + b"\n")


def load_launched_plan(launch: GatewayLaunch) -> "Plan":
    """The deploy file, under the command line's flags."""
    from legato.deploy import load_plan

    plan = load_plan(
        launch.deploy,
        model=launch.model,
        device=launch.device,
        async_chunk=launch.async_chunk,
        stage_overrides=launch.stage_overrides,
    )
    return dataclasses.replace(plan, voices_dir=launch.voices_dir or plan.voices_dir)


def run_service(
    service: str, kind: type[SomeLaunch], serve: Callable[[SomeLaunch, asyncio.Event], Awaitable[None]]
) -> NoReturn:
    """A service's `main`. A first SIGTERM or SIGINT sets the event, to drain; a second ends it."""
    import prometheus_client
    import uvloop

    from legato.transport.tracing import flush_traces, start_tracing

    if _VARIABLE not in os.environ:
        sys.exit(f"start this service with `legato {service}`")
    launch = kind(**json.loads(os.environ.pop(_VARIABLE)))
    start_logging(service)
    for package in ("legato", f"legato_{service}"):
        logging.getLogger(package).setLevel(launch.log_level.upper())
    if launch.report_fd is not None:
        threading.Thread(target=_exit_with_supervisor, args=[launch], daemon=True).start()

    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        tasks = prometheus_client.Gauge(
            "legato_tasks", "Tasks in the event loop; it falls back when sessions end"
        )
        tasks.set_function(lambda: len(asyncio.all_tasks(loop)))
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, lambda: _exit(1) if stop.is_set() else stop.set())
        loop.add_signal_handler(signal.SIGHUP, lambda: None)  # a gateway puts its own in place of this
        try:
            start_tracing(service)
            await serve(launch, stop)
        except LegatoError as error:
            if launch.report_fd is None:
                print(f"Error: {error.message}", file=sys.stderr)
            else:
                report(launch, error=error.message)
            _exit(1)
        except Exception:
            logging.getLogger("legato").exception("stopping after a failure")
            _exit(1)
        flush_traces()
        _exit(0)

    uvloop.run(main())
    raise AssertionError("main never returns")


def _exit_with_supervisor(launch: Launch) -> None:
    while os.read(0, 1):
        pass
    if launch.socket_folder:
        shutil.rmtree(launch.socket_folder, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)  # our own group, which holds any engine processes


def _exit(status: int) -> NoReturn:
    # A normal exit would wait for a thread that is still loading or running a model.
    logging.shutdown()
    sys.stderr.flush()
    os._exit(status)
