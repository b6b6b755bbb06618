"""Cached files against a hub on loopback, through the real hub client."""

import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from legato.errors import ConfigurationError
from legato.nn import hub_cache
from legato.nn.checkpoint import find_checkpoint

COMMIT = "c" * 40
FILES = {"weights.bin": bytes(range(256)) * 64, "config.json": b'{"a": 1}'}
HASHES = {
    "weights.bin": hashlib.sha256(FILES["weights.bin"]).hexdigest(),
    "config.json": hashlib.sha1(b'blob 8\0{"a": 1}').hexdigest(),
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        body = self.server.files.get(name)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", json.dumps(HASHES.get(name)))
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Has `maker/model` cached, as the hub client leaves it."""
    repository = tmp_path / "models--maker--model"
    for folder in ("refs", "blobs", f"snapshots/{COMMIT}"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text(COMMIT)
    for name, content in FILES.items():
        (repository / "blobs" / HASHES[name]).write_bytes(content)
        (repository / "snapshots" / COMMIT / name).symlink_to(f"../../blobs/{HASHES[name]}")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, url = dict(FILES), f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        settings = {"ENDPOINT": url, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_OFFLINE": False}
        for name, value in (settings | dict.fromkeys(["HF_HUB_CACHE", "HF_ASSETS_CACHE"], tmp_path)).items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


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
    hub.files["weights.bin"] = served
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
