"""Cached files against a hub on loopback, through the real hub client."""

import hashlib
import os

import pytest

from legato.errors import ConfigurationError
from legato.nn import hub_cache
from legato.nn.checkpoint import find_checkpoint

COMMIT = "c" * 40
FILES = {"weights.bin": bytes(range(256)) * 64, "config.json": b'{"a": 1}'}


@pytest.fixture(autouse=True)
def published(hub):
    hub.publish("maker/model", FILES, COMMIT)


def find(model="maker/model"):
    return find_checkpoint(model, ["*.bin"], optional=["config.json"])


def overwrite(file):
    """Keeps the size and the time, as a failing disk would."""
    before = file.stat()
    with file.open("r+b") as content:
        content.write(b"oops")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", [overwrite, lambda file: os.truncate(file, 3)])
def test_a_damaged_file_is_fetched_again(hub, name, damage):
    damage(find() / name)
    assert (find() / name).read_bytes() == FILES[name]


@pytest.mark.parametrize("served", [None, b"x" * len(FILES["weights.bin"])])
def test_one_that_cannot_be_mended_stops_the_start_by_name(hub, served):
    overwrite(find() / "weights.bin")
    hub.served_instead["weights.bin"] = served
    with pytest.raises(ConfigurationError, match=r"weights\.bin does not match the hub's hash"):
        find()


def test_a_large_file_is_hashed_once_and_again_after_a_write(hub, monkeypatch):
    monkeypatch.setattr(hub_cache, "ALWAYS_HASHED_BYTES", 100)
    file = find() / "weights.bin"
    with monkeypatch.context() as patch:
        patch.delattr(hashlib, "file_digest")
        assert not hub_cache.is_damaged(file)
    file.write_bytes(b"oops" + FILES["weights.bin"][4:])
    os.utime(file, (1, 1))
    assert hub_cache.is_damaged(file)


def test_a_revision_follows_the_name(hub):
    assert find(f"maker/model@{COMMIT}").name == COMMIT
    with pytest.raises(ConfigurationError, match="could not be downloaded"):
        find("maker/model@other")


def test_nothing_is_downloaded_from_a_repository_that_lacks_a_file(hub):
    with pytest.raises(ConfigurationError, match=r"lacks vocoder\.pt"):
        find_checkpoint("maker/model", ["*.bin", "vocoder.pt"])
    assert hub.downloaded == []
