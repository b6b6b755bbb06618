"""Real Legato processes for tests and benchmarks."""

import contextlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]
LEGATO = [sys.executable, "-m", "legato"]
START_TIMEOUT_S = 400
HTTP = httpx.Client(timeout=30, limits=httpx.Limits(max_keepalive_connections=0))
"""For polling: `httpx.get` would load every trusted certificate for each request."""
_READY = re.compile(r"Legato is ready: gRPC on (\S+), .* on (\S+)")


def wait_for(condition, what, timeout_s=60):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def free_port():
    """A closed connection lingers on it, so the kernel gives it to nobody else before its server binds."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def address(url):
    """For a plain socket to the port of one of our servers."""
    return "127.0.0.1", int(url.rpartition(":")[2])


def scrape(url, key=None):
    """A function from a series' name and labels to the sum of the samples that match."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    families = text_string_to_metric_families(HTTP.get(url, headers=headers).text)
    samples = [sample for family in families for sample in family.samples]

    def value(name, **labels):
        found = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        assert found, f"no series {name} {labels}"
        return sum(found)

    return value


class Service:
    """A `legato` command that runs until it is stopped."""

    def __init__(self, arguments, folder, env):
        self._log = Path(folder) / "log"
        environment = {**os.environ, "LEGATO_VOICES_DIR": f"{folder}/voices", **env}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*LEGATO, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
            )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def await_log(self, pattern):
        def found():
            running = self.process.poll() is None
            match = re.search(pattern, self.log)
            assert match or running, f"the service ended:\n{self.log}"
            return match

        return wait_for(found, f"{pattern} in the log", START_TIMEOUT_S)

    def await_ready(self):
        self.grpc_address, self.http_url = self.await_log(_READY).groups()
        return self

    def metrics(self, key=None):
        return scrape(f"{self.http_url}/metrics", key)

    def children(self, service):
        """The live processes of one service under `legato serve`, oldest first."""
        found = []
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.cmdline()[-1:] == [f"legato_{service}"]:
                    found.append(child)
        return sorted(found, key=lambda child: child.pid)


@contextlib.contextmanager
def start(*arguments, env=None):
    with tempfile.TemporaryDirectory() as folder:
        service = Service(arguments, folder, env or {})
        try:
            yield service
        except BaseException:
            print(service.log[-8000:])
            raise
        finally:
            service.process.terminate()
            try:
                service.process.wait(40)
            except subprocess.TimeoutExpired:
                service.process.kill()
                service.process.wait()


@contextlib.contextmanager
def serve(*arguments, env=None):
    """`legato serve` on free ports, with a voice store of its own, once it is ready."""
    with start("serve", "--grpc-port", 0, "--http-port", 0, *arguments, env=env) as service:
        yield service.await_ready()
