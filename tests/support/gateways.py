"""The fake model's servers that read their deploy file again, and lone gateways before one pair of stages."""

import contextlib
import re
import signal

from tests.support.deployments import FAKE_ENV, deploy_file
from tests.support.listeners import SEEDED
from tests.support.servers import free_port, serve, start, wait_for

ACME, SOLO, ADMIN = "acme-key", "solo-key", "boss-key"
API_KEYS = {
    "acme": {"key": ACME},
    "solo": {"key": SOLO, "max_streams": 1},
    "boss": {"key": ADMIN, "admin": True},
}


@contextlib.contextmanager
def reloadable_server(folder, *flags, **keys):
    """It has every port open, and one seed for all."""
    with serve(
        deploy_file(folder, "fake", **SEEDED, **keys), "--wyoming-port", 0, *flags, env=FAKE_ENV
    ) as server:
        server.folder, server.keys = folder, keys
        yield server


@contextlib.contextmanager
def reconfigured(server, **keys):
    """A `reloadable_server` with other settings for a while, which costs less than a server of their own."""
    assert reload(server, **server.keys | keys) == "in force"
    try:
        yield server
    finally:
        assert reload(server, **server.keys) == "in force"


@contextlib.contextmanager
def fake_stages():
    """Gives the flags that lead a gateway to them."""
    ports = {"talker": free_port(), "code2wav": free_port()}
    with contextlib.ExitStack() as stack:
        for stage, port in ports.items():
            stack.enter_context(start(stage, "--port", port, "--metrics-port", 0, env=FAKE_ENV))
        yield [f"--{stage}=127.0.0.1:{port}" for stage, port in ports.items()]


@contextlib.contextmanager
def fake_gateway(folder, *flags, **keys):
    """It has every port open, and keeps its deploy file and its `voices` in `folder`."""
    ports = ("--grpc-port", 0, "--http-port", 0, "--wyoming-port", 0)
    deploy = deploy_file(folder, "fake", **SEEDED, **keys)
    with start("gateway", deploy, *ports, "--voices-dir", folder / "voices", *flags, env=FAKE_ENV) as gateway:
        gateway.folder = folder
        yield gateway.await_ready()
        assert "Traceback" not in gateway.log


def hang_up(server):
    """Sends SIGHUP. Returns what the log then says of it."""
    seen = len(server.log)
    server.process.send_signal(signal.SIGHUP)
    pattern = r"deploy file is (in force)|keeping the old settings: (.*)"
    match = wait_for(lambda: re.search(pattern, server.log[seen:]), "the reload")
    return match[1] or match[2]


def reload(server, **keys):
    deploy_file(server.folder, "fake", **SEEDED, **keys)
    return hang_up(server)
