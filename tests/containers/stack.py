"""One `docker compose` project, started from the root compose.yaml and watched through the docker SDK."""

import contextlib
import io
import json
import os
import re
import subprocess
import tarfile
import uuid

import docker

from legato.deploy import load_plan
from legato.models.piper.voice import find_voice
from tests.support.programs import ROOT

SERVICES = ("gateway", "talker", "code2wav")
USER_ID = 10001
_INHERITED = ("LEGATO_BASE_IMAGE", "LEGATO_PROMETHEUS_IMAGE")
_SETTINGS = re.compile("^(LEGATO|HF|OTEL|SSL)_|(?i:_proxy)$")


def default_voice_files():
    """In the hub cache, where they are downloaded to if need be."""
    model = find_voice(load_plan().model).model
    return [model, model.with_name(f"{model.name}.json")]


class Stack:
    def __init__(self, **variables):
        self.name = f"legato-test-{uuid.uuid4().hex[:8]}"
        self.engine = docker.from_env()
        inherited = {k: v for k, v in os.environ.items() if k in _INHERITED or not _SETTINGS.search(k)}
        self._environment = inherited | {"LEGATO_GRPC_PORT": "0", "LEGATO_HTTP_PORT": "0"} | variables

    def compose(self, *arguments):
        command = ["docker", "compose", "--env-file", os.devnull, "--project-name", self.name, *arguments]
        done = subprocess.run(command, cwd=ROOT, env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        return done.stdout

    @contextlib.contextmanager
    def created(self, *services):
        try:
            # In turn, because the classic builder would otherwise make the shared layers three times.
            for service in SERVICES:
                self.compose("build", service)
            self.compose("create", "--no-build", *services)
            yield self
        finally:
            print(self.compose("logs", "--tail", "40"))
            # Untagged parents stay, as the build cache of the next run.
            images = {box.attrs["Config"]["Image"] for s in SERVICES for box in self.containers(s)}
            self.compose("down", "--volumes", "--timeout", "5")
            for image in images:
                self.engine.images.remove(image, noprune=True)

    def containers(self, service):
        labels = [f"com.docker.compose.project={self.name}", f"com.docker.compose.service={service}"]
        return sorted(self.engine.containers.list(all=True, filters={"label": labels}), key=lambda c: c.name)

    def healthy(self, service):
        states = [box.attrs["State"] for box in self.containers(service)]
        return all(state["Running"] and state["Health"]["Status"] == "healthy" for state in states)

    def published(self, port):
        (binding,) = self.containers("gateway")[0].ports[f"{port}/tcp"]
        return f"{binding['HostIp']}:{binding['HostPort']}"

    def python(self, container, script):
        status, output = container.exec_run(["python", "-c", script])
        assert status == 0, output.decode()
        return output.decode().strip()

    def fetch(self, url):
        """From inside the project's network, since little is published."""
        script = f"import urllib.request as u; print(u.urlopen({url!r}, timeout=20).read().decode())"
        return self.python(self.containers("gateway")[0], script)

    def scraped(self, service):
        """The addresses that Prometheus scrapes successfully for a service."""
        targets = json.loads(self.fetch("http://prometheus:9090/api/v1/targets"))["data"]["activeTargets"]
        up = [t["labels"] for t in targets if t["health"] == "up"]
        return {labels["instance"].partition(":")[0] for labels in up if labels["job"] == f"legato-{service}"}

    def seed_default_voice(self):
        """Put the voice into the models volume as an earlier download would have, so no network is needed."""
        files = default_voice_files()
        repository = next(folder for folder in files[0].parents if folder.name.startswith("models--"))
        files.append(repository / "refs/main")
        folders = {
            folder for file in files for folder in file.parents if folder.is_relative_to(repository.parent)
        }
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for path in [*sorted(folders), *files]:
                name = f"hub/{path.relative_to(repository.parent)}"
                tar.add(path, name, recursive=False, filter=_owned_by_the_service)
        self.containers("talker")[0].put_archive("/var/lib/legato/models", archive.getvalue())


def address_of(container):
    (network,) = container.attrs["NetworkSettings"]["Networks"].values()
    return network["IPAddress"]


def _owned_by_the_service(member):
    member.uid = member.gid = USER_ID
    return member
