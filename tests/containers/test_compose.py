"""`docker compose up`, for real. Grafana is left out: its image has no local stand-in."""

import json
import shutil
import socket
import time
from pathlib import Path

import certifi
import numpy as np
import pytest

from legato import Client, Outcome
from tests.containers.stack import SERVICES, USER_ID, Stack, address_of
from tests.support.command import legato
from tests.support.outside import omni_file
from tests.support.servers import scrape, wait_for

pytestmark = [pytest.mark.containers, pytest.mark.timeout(3600)]

SENTENCE = "The lighthouse keeper climbed the stairs at dusk, and lit the lamp for the boats."


def wait_slowly(condition, what):
    """Each look costs a call to the engine, or a process in a container."""
    wait_for(lambda: condition() or time.sleep(1), what, timeout_s=600)


def wait_until_healthy(stack):
    wait_slowly(lambda: all(stack.healthy(service) for service in SERVICES), "every health check")


def samples(pcm):
    return np.frombuffer(pcm, np.int16).astype(np.float64)


def gateway_metric(stack, name):
    return scrape(f"http://{stack.published(8000)}/metrics")(name, stage="code2wav")


def wait_for_replicas(stack, count):
    wait_slowly(lambda: gateway_metric(stack, "legato_ready_replicas") == count, f"{count} ready replicas")


@pytest.fixture(scope="module")
def stack():
    settings = {"HF_HUB_OFFLINE": "1", "LEGATO_WYOMING_PORT": "0", "SSL_CERT_FILE": certifi.where()}
    with Stack(**settings).created(*SERVICES, "prometheus") as stack:
        stack.seed_default_voice()
        stack.compose("up", "--detach", "--no-recreate", "--no-build", *SERVICES, "prometheus")
        wait_until_healthy(stack)
        yield stack


def scale(stack, replicas):
    stack.compose(
        "up", "--detach", "--no-recreate", "--no-build", "--scale", f"code2wav={replicas}", "code2wav"
    )
    wait_for_replicas(stack, replicas)


def test_it_speaks_with_the_default_voice(stack):
    with Client(stack.published(50051)) as client:
        speech = samples(client.synthesize(SENTENCE, seed=1).read())
        assert 3 < len(speech) / client.info().sample_rate < 9
    assert speech.std() > 500


def test_images_are_not_root_and_the_gateway_has_no_torch(stack):
    for service in SERVICES:
        assert stack.python(stack.containers(service)[0], "import os; print(os.getuid())") == str(USER_ID)
    script = "import importlib.util as u; print(u.find_spec('torch'))"
    assert stack.python(stack.containers("gateway")[0], script) == "None"


def test_the_shells_settings_reach_the_containers(stack):
    script = "import os; e = os.environ; print(e['HF_HUB_OFFLINE'], os.path.getsize(e['SSL_CERT_FILE']))"
    assert stack.python(stack.containers("talker")[0], script) == f"1 {Path(certifi.where()).stat().st_size}"
    script = "import os; print(os.environ['LD_LIBRARY_PATH'], 'https_proxy' in os.environ)"
    assert stack.python(stack.containers("code2wav")[0], script) == "/usr/local/nvidia/lib64 False"
    with socket.create_connection(stack.published(10200).split(":"), timeout=20) as wyoming:
        wyoming.sendall(b'{"type": "ping"}\n')
        assert json.loads(wyoming.makefile().readline())["type"] == "pong"


def test_wyoming_is_off_unless_asked_for_and_is_not_widened_with_the_other_ports():
    gateway = json.loads(Stack(LEGATO_BIND="0.0.0.0").compose("config", "--format", "json"))["services"][
        "gateway"
    ]
    assert gateway["environment"].get("LEGATO_WYOMING_PORT") is None
    assert [port["host_ip"] for port in gateway["ports"] if port["target"] == 10200] == ["127.0.0.1"]


def test_a_stage_refuses_a_caller_without_the_token(stack):
    script = """
import grpc
from legato.v1 import stages_pb2, stages_pb2_grpc as stubs
call = stubs.StageStub(grpc.insecure_channel("talker:50052")).Configure.future(stages_pb2.ConfigureRequest())
print(call.code().name)
"""
    assert stack.python(stack.containers("gateway")[0], script) == "UNAUTHENTICATED"


def test_scaling_is_noticed_by_the_gateway_and_by_prometheus(stack):
    started_at = stack.containers("gateway")[0].attrs["State"]["StartedAt"]
    scale(stack, 3)
    assert stack.containers("gateway")[0].attrs["State"]["StartedAt"] == started_at
    for service in SERVICES:
        replicas = {address_of(container) for container in stack.containers(service)}
        wait_slowly(lambda s=service, r=replicas: stack.scraped(s) == r, f"scrapes of {service}")


def test_a_stream_outlives_its_container(stack):
    scale(stack, 2)
    text, failovers = f"{SENTENCE} " * 12, "legato_failovers_total"
    options = {"seed": 2, "startup_buffer_s": 60}  # so that a slow machine does not hold back the start
    with Client(stack.published(50051)) as client:
        undisturbed = samples(client.synthesize(text, **options).read())
        before = gateway_metric(stack, failovers)
        doomed, spare = stack.containers("code2wav")
        spare.pause()  # so that the stream opens on the other
        wait_for_replicas(stack, 1)
        with client.synthesize(text, **options) as stream:
            chunks = iter(stream)
            first = next(chunks).pcm
            doomed.kill()
            spare.unpause()
            heard = samples(first + b"".join(chunk.pcm for chunk in chunks))
    assert stream.result.outcome is Outcome.COMPLETE
    assert gateway_metric(stack, failovers) > before
    assert len(heard) == len(undisturbed)
    assert np.sum((heard - undisturbed) ** 2) <= 1e-6 * np.sum(undisturbed**2)


def test_only_the_gateway_and_grafana_are_published_and_on_loopback():
    services = json.loads(Stack().compose("config", "--format", "json"))["services"]
    published = {
        name: {port["host_ip"] for port in s["ports"]} for name, s in services.items() if "ports" in s
    }
    assert published == {"gateway": {"127.0.0.1"}, "grafana": {"127.0.0.1"}}


def test_the_gpu_overlay_gives_both_stages_torch_and_every_gpu():
    config = Stack().compose("-f", "compose.yaml", "-f", "compose/gpu.yaml", "config", "--format", "json")
    services = json.loads(config)["services"]
    assert "EXTRA" not in services["gateway"]["build"]["args"]
    for stage in (services["talker"], services["code2wav"]):
        assert stage["build"]["args"]["EXTRA"] == "torch"
        assert [gpu["count"] for gpu in stage["deploy"]["resources"]["reservations"]["devices"]] == [-1]


def test_a_second_model_gets_stages_of_its_own():
    config = Stack(LEGATO_SECOND_MODEL="quick").compose(
        "--profile", "second-model", "config", "--format", "json"
    )
    services = json.loads(config)["services"]
    assert services["gateway"]["environment"]["LEGATO_TALKER"] == "talker:50052,quick=talker-2:50052"
    assert services["code2wav-2"]["build"] == services["code2wav"]["build"]


def test_cosyvoice3_from_a_tiny_checkpoint_keeps_its_voices(stack, tmp_path):
    with Client(stack.published(50051)) as piper:
        reference = piper.synthesize(SENTENCE, format="wav", whole_file=True).read()
    shutil.copy(omni_file("cosyvoice3"), tmp_path / "mine.yaml")
    legato("random-checkpoint", "cosyvoice3", tmp_path / "checkpoint")
    for path in [tmp_path, *tmp_path.rglob("*")]:
        path.chmod(0o755)
    cosy = Stack(
        LEGATO_EXTRA="torch",
        LEGATO_DEPLOY_DIR=str(tmp_path),
        LEGATO_DEPLOY="mine.yaml",
        LEGATO_MODEL="/deploy/checkpoint",
        LEGATO_DEVICE="cpu",
    )
    with cosy.created(*SERVICES):
        cosy.compose("up", "--detach", "--no-recreate", "--no-build", *SERVICES)
        wait_until_healthy(cosy)
        with Client(cosy.published(50051)) as client:
            assert client.info().pipeline == "cosyvoice3"
            client.add_voice("keeper", reference, transcript=SENTENCE)
            speech = client.synthesize("Hello there.", voice="keeper", seed=1).read()
        assert samples(speech).std() > 0

        cosy.compose("up", "--detach", "--no-build", "--no-deps", "--force-recreate", "gateway")
        wait_until_healthy(cosy)
        with Client(cosy.published(50051)) as client:
            assert len(client.synthesize("Hello there.", voice="keeper", seed=1).read()) == len(speech)
