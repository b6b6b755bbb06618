"""System programs that tests run."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CLIENTS_PYTHON = ROOT / ".venv-clients/bin/python"
"""It has the stock clients, once scripts/test-clients has installed them."""


def require(name):
    """The program's path. Without it a test is skipped, except in CI, which installs them all."""
    path = shutil.which(name, path=os.pathsep.join([str(ROOT / ".tools/bin"), os.environ["PATH"]]))
    if path is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{name} is not installed; scripts/install-test-tools installs it")
    return path
