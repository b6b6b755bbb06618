"""The GPU benchmark must work first time on a borrowed machine, so it runs here on a CPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import gpu
from legato.models.registry import PIPELINES


@pytest.mark.parametrize("name", [name for name, pipeline in PIPELINES.items() if pipeline.random_checkpoint])
def test_it_measures_every_pipeline(name, tmp_path):
    small = [
        "--device",
        "cpu",
        "--tiny",
        "--streams",
        "2",
        "--repeats",
        "1",
        "--seconds",
        "0.6",
        "--text",
        "Hi there.",
    ]
    gpu.main([name, *small, "--max-streams", "2", "--json", str(tmp_path / "results.json")])
    results = json.loads((tmp_path / "results.json").read_text())
    assert [burst["streams"] for burst in results["bursts"]] == [1, 2]
    for burst in results["bursts"]:
        assert burst["first_audio_ms"] > 0 and burst["times_real_time"] > 0 and burst["refused"] == 0
    assert 0 < results["utterance_s"] < 1


def test_it_needs_no_pydantic():
    code = (
        "import sys; sys.modules['pydantic'] = None; import benchmarks.gpu, legato.models.cosyvoice3.talker"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
