"""Other people's files, which some tests read and the repository lacks. CONTRIBUTING.md lists them."""

import os
from pathlib import Path

import pytest

VARIABLE = "LEGATO_OUTSIDE_FILES"
FOLDER = os.environ.get(VARIABLE)


def outside_file(name):
    """A file in that folder. The test is skipped if no folder is named, and fails if the file is missing."""
    if not FOLDER:
        pytest.skip(f"{VARIABLE} is not set")
    return Path(FOLDER, name).resolve(strict=True)


def omni_file(name, theirs=bool(FOLDER)):
    """One of vLLM-Omni's deploy files, or ours with the same keys."""
    ours = Path(__file__).parents[1] / f"deploy/omni_style/{name}.yaml"
    return str(outside_file(f"vllm-omni-deploy/{name}.yaml") if theirs else ours)
