"""Two stages on one GPU: loading in turn, and sharing a process."""

import asyncio
import threading
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.simulation.server import Deployment, run
from legato import Client
from legato.deploy import load_plan
from legato.stage.replica import Replica
from legato.stage.threads import Threads
from tests.support.deployments import FAKE_ENV, deploy_file, serve_pipeline
from tests.support.servers import start, wait_for


@pytest.mark.parametrize(("code2wavs_card", "most_at_once"), [("cuda:0", 1), ("cuda:1", 2), ("cpu", 2)])
def test_stages_load_in_turn_only_if_they_share_a_card(monkeypatch, code2wavs_card, most_at_once):
    load, loading, seen = Replica._load, set(), []

    async def slowly(replica, settings):
        loading.add(replica)
        seen.append(len(loading))
        await asyncio.sleep(5)
        await load(replica, settings)
        loading.remove(replica)

    monkeypatch.setattr(Replica, "_load", slowly)
    plan = load_plan("cosyvoice3", device="cpu")
    stages = {
        "talker": replace(plan.talker, devices=("cuda:0",)),
        "code2wav": replace(plan.code2wav, devices=(code2wavs_card,)),
    }
    run(Deployment(plan=stages), lambda server: asyncio.sleep(0))
    assert (len(seen), max(seen)) == (2, most_at_once)


def test_one_process_gives_the_same_audio_and_both_stages_metrics_and_is_restarted(fake):
    expected = fake.client.synthesize("Both of us.", seed=1).read()
    with serve_pipeline("fake", "--one-process") as server, Client(server.grpc_address) as client:
        assert client.synthesize("Both of us.", seed=1).read() == expected
        assert all(
            server.stage_metrics(0)("legato_stage_ready", stage=name) for name in ("talker", "code2wav")
        )
        children = psutil.Process(server.process.pid).children()
        (stages,) = set(children) - set(server.children("gateway"))
        stages.kill()
        server.await_log("restarting it")
        wait_for(
            lambda: server.log.count("ready: one") == 4 and server.metrics()("legato_ready_replicas") == 2,
            "both stages to be back",
        )
        assert client.synthesize("Both of us.", seed=1).read() == expected


def test_one_process_is_refused_for_stages_with_different_environments(tmp_path):
    stages = [{"stage_id": number, "env": {"LEVEL": str(number)}} for number in (0, 1)]
    with start(
        "serve", deploy_file(tmp_path, "fake", stages=stages), "--one-process", env=FAKE_ENV
    ) as service:
        assert service.process.wait(60)
        service.await_log("--one-process needs both stages to have the same `env`")


@pytest.mark.torch
def test_every_thread_of_a_stage_with_priority_uses_the_same_high_priority_stream(monkeypatch):
    torch = pytest.importorskip("torch")
    current, threads = threading.local(), Threads()
    monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)
    monkeypatch.setattr(torch.cuda, "Stream", lambda device, priority: SimpleNamespace(priority=priority))
    monkeypatch.setattr(torch.cuda, "set_stream", lambda stream: setattr(current, "stream", stream))
    pools = [threads.pool("model"), threads.pool("prompt", size=None)]

    def streams():
        return [pool.submit(getattr, current, "stream", None).result() for pool in pools]

    assert streams() == [None, None]
    threads.prioritise("cuda:0")
    first, second = streams()
    assert first is second and first.priority < 0
