"""Runs the examples in the docs against a test server.

Every `python` and `bash` block of a page is an example, unless the line above it is `<!-- not run: why -->`.
Examples name the default addresses in full; those are swapped for the test server's.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.programs import ROOT, require

_BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_PROGRAMS = ("curl", "grpcurl")


@dataclass(frozen=True)
class Example:
    language: str
    code: str

    def run(self, server, folder):
        """Runs in `folder` and returns what was printed. A non-zero exit fails the test."""
        assert "Client()" not in self.code, "name the address, so that the test's own can replace it"
        code = re.sub(r"(127\.0\.0\.1|localhost):50051", server.grpc_address, self.code)
        code = re.sub(r"(127\.0\.0\.1|localhost):8000", server.http_url.partition("://")[2], code)
        programs = [require(name) for name in _PROGRAMS if re.search(rf"\b{name}\b", code)]
        folders = [str(Path(program).parent) for program in (sys.executable, *programs)]
        path = os.pathsep.join([*folders, os.environ["PATH"]])
        command = [sys.executable, "-c"] if self.language == "python" else ["bash", "-euo", "pipefail", "-c"]
        done = subprocess.run(
            [*command, code],
            cwd=folder,
            env={**os.environ, "PATH": path, "LEGATO_SERVER": server.grpc_address},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        return done.stdout


def examples(page):
    """Parameters for a test, from a page's path in the repository."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = [
        pytest.param(Example(block[2], block[3]), id=f"{page}:{len(text[: block.start()].splitlines()) + 1}")
        for block in _BLOCK.finditer(text)
        if not block[1]
    ]
    assert found, f"{page} has no examples"
    return found
