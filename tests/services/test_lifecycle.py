"""Starting, stopping and guarding the services."""

import asyncio
import signal
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from legato import AuthenticationError, Client, UnavailableError
from legato.deploy import load_plan
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc
from legato_gateway.fleet.fleet import Fleet
from tests.support.certificates import self_signed
from tests.support.deployments import serve_pipeline
from tests.support.servers import START_TIMEOUT_S, free_port, start, wait_for
from tests.support.tap import gateway, stage


def only_error(service):
    """The one error line of a service that must have failed to start."""
    assert service.process.wait(START_TIMEOUT_S) == 1
    assert "Traceback" not in service.log
    (line,) = [line for line in service.log.splitlines() if line.startswith("Error: ")]
    return line


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_no_process_outlives_serve(number, status):
    with serve_pipeline("fake") as server:
        children = psutil.Process(server.process.pid).children(recursive=True)
        assert len(children) == 3
        server.process.send_signal(number)
        assert server.process.wait(60) == status
        wait_for(lambda: not any(map(alive, children)), "the services to end")
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    "command",
    [
        ["serve", "--http-port", 0, "--grpc-port"],
        ["gateway", "--talker", "unix:absent", "--code2wav", "unix:absent", "--grpc-port", 0, "--http-port"],
        ["talker", "--metrics-port", 0, "--port"],
    ],
    ids=lambda command: command[-1],
)
def test_a_busy_port_is_one_clear_error(command):
    with socket.create_server(("127.0.0.1", 0)) as taken, start(*command, taken.getsockname()[1]) as service:
        error = only_error(service)
    assert "already in use" in error
    assert command[-1] in error


def test_a_missing_model_is_one_clear_error(tmp_path):
    with start(
        "serve", "piper", "--model", tmp_path / "absent.onnx", "--grpc-port", 0, "--http-port", 0
    ) as service:
        assert "absent.onnx" in only_error(service)


async def failure_at(talker, code2wav):
    """Why a gateway could not start on these addresses."""
    fleet = Fleet(load_plan("piper"), [talker], [code2wav], token=None)
    async with asyncio.timeout(START_TIMEOUT_S), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(fleet.run())
        await fleet.until(lambda: fleet.failure)
        running.cancel()
        return str(fleet.failure)


async def test_swapped_stages_are_named_as_such(fake):
    assert "replica, not a" in await failure_at(fake.code2wav.address, fake.talker.address)


async def test_a_gateway_refuses_a_stage_of_an_older_release_by_name():
    older = grpc.server(ThreadPoolExecutor(1))  # like such a stage, it has no `Exchange`
    address = f"127.0.0.1:{older.add_insecure_port('127.0.0.1:0')}"
    older.start()
    assert "a stage older than this gateway's release" in await failure_at(address, address)
    older.stop(None)


def test_health_says_serving_on_all_three(fake):
    for address in (fake.gateway.grpc_address, fake.talker.address, fake.code2wav.address):
        with grpc.insecure_channel(address) as channel:
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30)
        assert answer.status == answer.SERVING


def test_a_stage_needs_a_token_to_listen_beyond_loopback():
    with start("talker", "--host", "0.0.0.0", "--port", free_port()) as service:
        assert "--stage-token" in only_error(service)


def test_tokens_keys_and_tls_guard_every_port(tmp_path):
    cert, key = self_signed(tmp_path)
    token = tmp_path / "token"
    token.write_text("between-stages\n")
    with (
        stage("talker", "--stage-token-file", token) as talker,
        stage("code2wav", "--stage-token", "between-stages") as code2wav,
    ):
        with gateway("fake", talker.address, code2wav.address, "--stage-token", "a-guess") as intruder:
            assert "stage token" in only_error(intruder)
        with (
            grpc.insecure_channel(talker.address) as channel,
            pytest.raises(grpc.RpcError, match="stage token"),
        ):
            stages_pb2_grpc.StageStub(channel).Configure(
                pb.ConfigureRequest(stage="talker"), wait_for_ready=True
            )

        keys, tls = ("--api-key", "one", "--api-key", "two"), ("--tls-cert", cert, "--tls-key", key)
        with gateway(
            "fake", talker.address, code2wav.address, "--stage-token-file", token, *keys, *tls
        ) as front:
            address = front.await_ready().grpc_address
            with Client(address, api_key="two", tls=cert) as client:
                assert client.synthesize("Hello.").read()
            with Client(address, api_key="three", tls=cert) as client, pytest.raises(AuthenticationError):
                client.synthesize("Hello.").read()
            with (
                Client(address, api_key="two", connect_timeout_s=1) as client,
                pytest.raises(UnavailableError),
            ):
                client.synthesize("Hello.").read()
            with httpx.Client(
                base_url=front.http_url, verify=ssl.create_default_context(cafile=cert), timeout=60
            ) as http:
                for api_key, status in (("one", 200), ("three", 401)):
                    headers = {"Authorization": f"Bearer {api_key}"}
                    assert (
                        http.post("/v1/audio/speech", json={"input": "Hi."}, headers=headers).status_code
                        == status
                    )


def test_the_gateway_imports_no_torch_and_the_library_no_service():
    check = "import sys, {}; assert not {{name.partition('.')[0] for name in sys.modules}} & {}"
    for module, banned in (
        ("legato_gateway.server", {"torch", "onnxruntime", "legato_talker", "legato_code2wav"}),
        (
            "legato.cli, legato.process.supervisor",
            {"numpy", "legato_gateway", "legato_talker", "legato_code2wav"},
        ),
    ):
        subprocess.run([sys.executable, "-c", check.format(module, banned)], check=True)
