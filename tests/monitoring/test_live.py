"""A real Prometheus, with the shipped rules, watches a real server that is loaded and then stalled."""

import asyncio
import contextlib
import json
import shutil
import subprocess

import httpx
import pytest
import yaml

from legato import AsyncClient
from legato.bench.reply import Reply, Status, hear
from legato.bench.target import GrpcTarget
from tests.support.deployments import serve_pipeline
from tests.support.programs import ROOT, require
from tests.support.servers import HTTP, free_port, wait_for

SHORT = "The tide is out."
LONG = "The keeper climbed the stairs at dusk and lit the lamp for the boats that were still at sea. " * 30
STALL_S = 1.0
KEY = "admin-secret"


class Prometheus:
    def __init__(self, url):
        self._url = url

    def query(self, expression):
        """[(labels, value)], without the NaNs that a dashboard would leave blank."""
        reply = HTTP.get(f"{self._url}/api/v1/query", params={"query": expression})
        assert reply.status_code == 200, f"{expression}: {reply.text}"
        rows = reply.json()["data"]["result"]
        return [(row["metric"], float(row["value"][1])) for row in rows if row["value"][1] != "NaN"]

    def total(self, series):
        return sum(value for _, value in self.query(series))

    def is_scraping(self, targets):
        with contextlib.suppress(httpx.TransportError):
            return HTTP.get(f"{self._url}/-/ready").is_success and self.total("up") == targets


@contextlib.contextmanager
def prometheus_for(targets, folder):
    """The shipped configuration, with fixed addresses in place of compose's names, and a faster clock."""
    shutil.copytree(ROOT / "compose/prometheus", folder)
    (folder / "admin-key").write_text(KEY)
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    for job in config["scrape_configs"]:
        (name,) = job.pop("dns_sd_configs")[0]["names"]
        job["static_configs"] = [{"targets": [targets[name]]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [require("prometheus"), f"--web.listen-address={address}", "--config.file=prometheus.yml"]
    with subprocess.Popen([*command, "--storage.tsdb.path=data", "--log.level=warn"], cwd=folder) as process:
        try:
            prometheus = Prometheus(f"http://{address}")
            wait_for(lambda: prometheus.is_scraping(len(targets)), "the first scrapes", timeout_s=120)
            yield prometheus
        finally:
            process.kill()


async def listen(server, text, listeners, meanwhile=None, **options):
    async with AsyncClient(server.grpc_address, api_key=KEY) as client:
        replies = [
            Reply(text, asyncio.get_running_loop().time(), options.get("startup_buffer_s", 0))
            for _ in range(listeners)
        ]
        hearing = [asyncio.create_task(hear(GrpcTarget(client, **options), reply)) for reply in replies]
        if meanwhile:
            await meanwhile(replies)
            for task in hearing:
                task.cancel()
        await asyncio.wait(hearing)
    return replies


async def stall(process, replies):
    """Freeze a stage until every listener has been dry for a while. They then hang up."""
    clock = asyncio.get_running_loop().time
    while not all(reply.deliveries or reply.error for reply in replies):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    process.suspend()
    while any(reply.playout.slack(clock()) > -STALL_S and not reply.error for reply in replies):  # noqa: ASYNC110
        await asyncio.sleep(0.05)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    require("prometheus")
    # First come, first served admits every listener, however slow the machine is. The decoder's steps are
    # slow, so that listeners have little in hand when it is frozen.
    keys = {"scheduling": "fifo", "chunking": "fixed", "options": {"step_s": 0.2}}
    with serve_pipeline("fake", "--api-key", KEY, chunks={"codec_chunk_frames": 10}, **keys) as server:
        targets = {
            "gateway": server.http_url.removeprefix("http://"),
            "talker": f"127.0.0.1:{server.metrics_port}",
            "code2wav": f"127.0.0.1:{server.metrics_port + 1}",
        }
        with prometheus_for(targets, tmp_path_factory.mktemp("monitoring") / "prometheus") as prometheus:
            # A long start-up buffer keeps these continuous on any machine.
            calm = asyncio.run(listen(server, SHORT, 6, startup_buffer_s=30))
            wait_for(lambda: prometheus.query("legato:continuity:ratio_rate5m"), "the recording rules")
            alerts_while_calm = prometheus.query('ALERTS{alertstate="firing"}')

            (code2wav,) = server.children("code2wav")
            try:
                stalled = asyncio.run(listen(server, LONG, 4, lambda replies: stall(code2wav, replies)))
            finally:
                code2wav.resume()
            wait_for(lambda: prometheus.total("legato_playbacks_total") == 10, "the last streams' metrics")
            yield prometheus, calm, stalled, alerts_while_calm


@pytest.mark.slow
def test_a_stall_fires_the_alert_and_blames_its_stage(run):
    prometheus, _, _, alerts_while_calm = run
    assert alerts_while_calm == []
    firing = 'ALERTS{alertname="LegatoListenersHearGaps", alertstate="firing"}'
    ((labels, _),) = wait_for(lambda: prometheus.query(firing), "the alert")
    assert labels["stage"] == "code2wav"


def test_the_server_agrees_with_its_listeners(run):
    prometheus, calm, stalled, _ = run
    assert [(reply.status, reply.continuous) for reply in calm] == [(Status.COMPLETE, True)] * len(calm)
    assert not any(reply.continuous for reply in stalled)
    assert prometheus.total('legato_playbacks_total{continuous="true"}') == len(calm)
    assert prometheus.total('legato_playbacks_total{continuous="false"}') == len(stalled)
    assert prometheus.total('legato_underrun_seconds_bucket{le="0.5"}') == len(calm)


def test_every_dashboard_query_returns_data(run):
    prometheus = run[0]
    panels = json.loads((ROOT / "compose/grafana/dashboards/legato.json").read_text())["panels"]
    queries = [t["expr"].replace("$__rate_interval", "5m") for p in panels for t in p.get("targets", ())]
    assert len(queries) > 20
    for query in queries:
        wait_for(lambda query=query: prometheus.query(query), query, timeout_s=30)
