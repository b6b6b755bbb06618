"""How the CLI starts a service: what it tells the process, and the process's side of that."""

import asyncio
import dataclasses
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from legato.errors import LegatoError

# Settings travel in the environment, because they hold secrets and a command line is public.
_VARIABLE = "_LEGATO_LAUNCH"


@dataclass(frozen=True, kw_only=True)
class Launch:
    log_level: str = "info"
    stage_token: str | None = None
    supervised: bool = False
    """Stop when standard input closes, which it does however the supervisor dies."""


@dataclass(frozen=True, kw_only=True)
class StageLaunch(Launch):
    address: str
    """`host:port` or `unix:path`."""
    device: str | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: int = 0
    drain_timeout_s: float = 20.0


@dataclass(frozen=True, kw_only=True)
class GatewayLaunch(Launch):
    deploy: str | None = None
    model: str | None = None
    device: str | None = None
    async_chunk: bool | None = None
    stage_overrides: str | None = None
    talkers: Sequence[str] = ()
    code2wavs: Sequence[str] = ()
    host: str = "127.0.0.1"
    grpc_port: int = 50051
    http_port: int = 8000
    voices_dir: str | None = None
    api_keys: Sequence[str] = ()
    tls_cert: str | None = None
    tls_key: str | None = None
    allowed_media_hosts: Sequence[str] = ()
    allowed_media_dir: str | None = None
    log_text: bool = False
    ready_fd: int | None = None
    """Gets one line of JSON: the bound addresses once speech can be made, or the error that prevents it."""


SomeLaunch = TypeVar("SomeLaunch", bound=Launch)


def command(service: str) -> list[str]:
    # -P keeps a `legato` folder in the working directory from shadowing the package.
    return [sys.executable, "-P", "-m", f"legato_{service}"]


def environment(launch: Launch) -> dict[str, str]:
    defaults = {"GRPC_VERBOSITY": "NONE", "GRPC_ENABLE_FORK_SUPPORT": "0"}
    return {**defaults, **os.environ, _VARIABLE: json.dumps(dataclasses.asdict(launch))}


def become(service: str, launch: Launch) -> NoReturn:
    """Replace this process with the service, so that signals reach it directly."""
    os.execve(sys.executable, command(service), environment(launch))


def run_service(
    service: str, kind: type[SomeLaunch], serve: Callable[[SomeLaunch, asyncio.Event], Awaitable[None]]
) -> NoReturn:
    """A service's `main`. The first SIGTERM or SIGINT sets the event, asking it to drain; a second ends it."""
    import uvloop

    if _VARIABLE not in os.environ:
        sys.exit(f"start this service with `legato {service}`")
    launch = kind(**json.loads(os.environ.pop(_VARIABLE)))
    logging.basicConfig(format=f"%(asctime)s {service} %(levelname)s %(message)s", level=logging.WARNING)
    for package in ("legato", f"legato_{service}"):
        logging.getLogger(package).setLevel(launch.log_level.upper())
    if launch.supervised:
        threading.Thread(target=_exit_with_supervisor, daemon=True).start()

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: _exit(1) if stop.is_set() else stop.set()
            )
        try:
            await serve(launch, stop)
        except LegatoError as error:
            print(f"Error: {error.message}", file=sys.stderr)
            _exit(1)
        except Exception:
            logging.getLogger("legato").exception("stopping after a failure")
            _exit(1)
        _exit(0)

    uvloop.run(main())
    raise AssertionError("main never returns")


def _exit_with_supervisor() -> None:
    while os.read(0, 1):
        pass
    os.killpg(0, signal.SIGKILL)  # our own group, which holds any engine processes


def _exit(status: int) -> NoReturn:
    # A normal exit would wait for a thread that is still loading or running a model.
    logging.shutdown()
    sys.stderr.flush()
    os._exit(status)
