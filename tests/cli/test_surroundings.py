"""What companies' machines and clusters put around a server."""

import os
import signal
import socket
import subprocess

import psutil
import pytest

from legato.process.socket_folder import socket_folder
from legato.transport.rpc import is_this_host
from tests.support.command import environment
from tests.support.servers import LEGATO, free_port, wait_for

PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")


@pytest.fixture
def proxy():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        variables = {name: value for name, value in environment().items() if "proxy" not in name.lower()}
        listener.setblocking(False)
        yield listener, variables | dict.fromkeys(PROXY_VARIABLES, url)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_calls_to_this_host_pass_a_proxy_by(piper_server, proxy, host):
    listener, variables = proxy
    address = f"{host}:{piper_server.grpc_address.rpartition(':')[2]}"
    subprocess.run([*LEGATO, "voices", "list", "--server", address], env=variables, check=True)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_a_gateway_reaches_its_stages_without_the_proxy(proxy):
    listener, variables = proxy
    with socket.create_server(("127.0.0.1", 0)) as stage:
        address = f"127.0.0.1:{stage.getsockname()[1]}"
        flags = ["--talker", address, "--code2wav", address, "--grpc-port", "0", "--http-port", "0"]
        with subprocess.Popen([*LEGATO, "gateway", *flags], env=variables) as gateway:
            try:
                stage.settimeout(60)
                stage.accept()[0].close()
            finally:
                gateway.kill()
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_only_this_host_is_exempt_from_a_clients_proxy():
    local = ["127.0.0.1:1", "127.8.9.1", "LocalHost:1", "[::1]:1", "0.0.0.0:1", "dns:///localhost:1"]
    assert all(map(is_this_host, local))
    assert not any(map(is_this_host, ["tts.example:1", "localhost.example:1", "192.0.2.1:1"]))


def test_a_stage_ignores_the_port_variable_of_a_kubernetes_service():
    links = dict.fromkeys(["LEGATO_PORT", "LEGATO_METRICS_PORT"], "tcp://127.0.0.1:50051")
    command = [*LEGATO, "talker", "--port", str(port := free_port()), "--metrics-port", "0"]
    with subprocess.Popen(command, env=environment() | links, stderr=subprocess.PIPE, text=True) as stage:
        try:
            warnings = stage.stderr.readline() + stage.stderr.readline()
            wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0, "the stage")
        finally:
            stage.kill()
    assert all(word in warnings for word in (*links, "Kubernetes", "enableServiceLinks"))


def test_a_killed_server_leaves_no_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    command = [*LEGATO, "serve", "--grpc-port", "0", "--http-port", "0"]
    with subprocess.Popen(command, env=environment() | {"TMPDIR": str(folder)}) as server:
        wait_for(lambda: len(psutil.Process(server.pid).children()) == 3, "the services")
        assert list(folder.glob("legato-*"))
        os.kill(server.pid, signal.SIGKILL)
    wait_for(lambda: not list(folder.glob("legato-*")), "the folder to go")


def test_the_next_server_removes_an_abandoned_folder_and_no_other(tmp_path_factory, monkeypatch):
    parent = tmp_path_factory.mktemp("t")
    monkeypatch.setattr("tempfile.tempdir", str(parent))
    (parent / "legato-other").mkdir()
    (parent / "legato-old").mkdir()
    (parent / "legato-old/in-use").touch()
    with socket_folder() as running, socket_folder() as newest:
        assert set(parent.iterdir()) == {running, newest, parent / "legato-other"}
