"""Gateways that start, reload and stop in front of one pair of the fake model's stages."""

import contextlib
import re
import signal

from tests.support.deployments import FAKE_ENV, deploy_file
from tests.support.listeners import SEEDED
from tests.support.servers import free_port, start, wait_for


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
