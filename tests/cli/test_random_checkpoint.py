import dataclasses
import errno

import pytest

from legato import ConfigurationError
from legato.cli.random_checkpoint import random_checkpoint
from legato.models.registry import PIPELINES
from tests.support.command import invoke, refusal


def test_a_checkpoint_is_written_once(tmp_path):
    folder = tmp_path / "new" / "checkpoint"
    output, _ = invoke("random-checkpoint", "voxcpm2", folder)
    assert f"legato serve voxcpm2 --model {folder}" in output.decode()
    written = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    assert folder / "config.json" in written
    assert "not an empty folder" in refusal("random-checkpoint", "voxcpm2", folder)
    assert written == {file: file.stat().st_mtime_ns for file in folder.iterdir()}


@pytest.mark.parametrize("pipeline", ["piper", "tacotron"])
def test_other_pipelines_get_the_choices(pipeline, tmp_path):
    with pytest.raises(ConfigurationError, match="cosyvoice3"):
        random_checkpoint(pipeline, tmp_path / "a")
    assert not (tmp_path / "a").exists()


def fill_the_disk(folder, full):
    (folder / "part").mkdir()
    (folder / "config.json").touch()
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_failure_leaves_no_half_checkpoint(tmp_path, monkeypatch):
    failing = dataclasses.replace(PIPELINES["voxcpm2"], random_checkpoint=f"{__name__}:fill_the_disk")
    monkeypatch.setitem(PIPELINES, "voxcpm2", failing)
    with pytest.raises(ConfigurationError, match="No space left"):
        random_checkpoint("voxcpm2", tmp_path)
    assert list(tmp_path.iterdir()) == []
