import os
import subprocess
import sys

import pytest

from legato.errors import ConfigurationError
from legato.nn.checkpoint import find_checkpoint, read_json

FIND = """
import sys
from legato.errors import ConfigurationError
from legato.nn.checkpoint import find_checkpoint
try:
    print(find_checkpoint("maker/model", ["*.safetensors"]))
except ConfigurationError as error:
    print(error)
assert "torch" not in sys.modules
"""


def find_offline(cache):
    """The hub client reads its environment once, at import."""
    env = os.environ | {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    return subprocess.run(
        [sys.executable, "-c", FIND], env=env, capture_output=True, text=True, check=True
    ).stdout


def test_a_folder_must_hold_every_file(tmp_path):
    (tmp_path / "a.pt").touch()
    assert find_checkpoint(str(tmp_path), ["*.pt"], optional=["extra.bin"]) == tmp_path
    with pytest.raises(ConfigurationError, match=r"lacks b\.pt, sub/c\.json"):
        find_checkpoint(str(tmp_path), ["a.pt", "b.pt", "sub/c.json"])


def test_a_bad_path_is_not_taken_for_a_hub_id(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigurationError, match="is a file"):
        find_checkpoint(str(tmp_path / "file"), [])
    for model in (str(tmp_path / "absent"), "./models/absent", "absent", ""):
        with pytest.raises(ConfigurationError, match="neither a folder nor a hub id"):
            find_checkpoint(model, [])


def test_the_hub_cache_serves_offline_but_only_when_it_is_complete(tmp_path):
    assert "could not be downloaded" in find_offline(tmp_path)

    repository, commit = tmp_path / "models--maker--model", "a" * 40
    snapshot = repository / "snapshots" / commit
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    (snapshot / "model-00001-of-00002.safetensors").touch()
    assert "lacks *.safetensors" in find_offline(tmp_path)

    (snapshot / "model-00002-of-00002.safetensors").touch()
    assert find_offline(tmp_path).strip() == str(snapshot)


@pytest.mark.parametrize("content", ["{", "[]", None])
def test_bad_json_names_its_file(tmp_path, content):
    path = tmp_path / "config.json"
    if content:
        path.write_text(content)
    with pytest.raises(ConfigurationError, match=r"config\.json"):
        read_json(path)
