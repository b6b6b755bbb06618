"""The code of earlier releases, taken from Git."""

import io
import os
import re
import subprocess
import sys
import tarfile

import pytest

from tests.support.command import environment
from tests.support.servers import ROOT

RELEASES = re.search(r"^RELEASES := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1].split()


def extract(commit, folder):
    command = ["git", "-C", ROOT, "archive", commit, "legato", "services/gateway"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode and not environment().get("CI"):
        pytest.skip("this copy lacks the project's history")
    archive.check_returncode()
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return folder


def run(release, *arguments):
    """Runs Python with the release's `legato` and `legato_gateway` first on the path. Returns its output."""
    env = environment() | {"PYTHONPATH": os.pathsep.join(map(str, [release, release / "services/gateway"]))}
    return subprocess.check_output([sys.executable, *map(str, arguments)], cwd=release, env=env, text=True)
