"""A Hugging Face Hub on loopback, for the real hub client."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants

_LISTING = re.compile(r"/api/models/(?P<repository>[^/]+/[^/]+)(/(?P<kind>revision|tree)/(?P<revision>.+))?")
_FILE = re.compile(r"/(?P<repository>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<path>.+)")


def _file_hash(path, content):
    """Weights go by their SHA-256, and small files by Git's id."""
    if path.endswith(".json"):
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
    return hashlib.sha256(content).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.commits = {}
        """The files of each repository and commit, oldest first."""
        self.downloaded = []
        self.served_instead = {}
        """By path: other bytes than the hash promises, or `None` for a 404."""

    def publish(self, repository, files, commit=None):
        """Move the repository's `main` to a new commit that holds `files`, and return that commit."""
        commit = commit or f"{len(self.commits) + 1:040x}"
        self.commits[repository, commit] = files
        return commit

    def find(self, repository, revision):
        commits = [commit for name, commit in self.commits if name == repository]
        commit = commits[-1] if commits and revision in (None, "main") else revision
        return commit, self.commits.get((repository, commit))


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        url = unquote(urlsplit(self.path).path)
        route = _LISTING.fullmatch(url) or _FILE.fullmatch(url)
        commit, files = self.server.find(route["repository"], route["revision"]) if route else (None, None)
        if files is None:
            return self._answer(None, {"X-Error-Code": "RevisionNotFound"})
        if route.re is _LISTING:
            return self._answer(json.dumps(_listing(route, commit, files)).encode(), {})
        path = route["path"]
        if self.command == "GET":
            self.server.downloaded.append(path)
        headers = {"X-Repo-Commit": commit, "ETag": json.dumps(_file_hash(path, files.get(path, b"")))}
        return self._answer(self.server.served_instead.get(path, files.get(path)), headers)

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass

    def _answer(self, body, headers):
        self.send_response(404 if body is None else 200)
        for name, value in {"Content-Length": str(len(body or b"")), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        return body or b""


def _listing(route, commit, files):
    if route["kind"] == "tree":
        return [
            {"type": "file", "path": path, "size": len(content), "oid": _file_hash(path, content)}
            for path, content in files.items()
        ]
    return {"id": route["repository"], "sha": commit, "siblings": [{"rfilename": path} for path in files]}


@contextlib.contextmanager
def local_hub(cache, monkeypatch):
    """Point this process's hub client at an empty hub and at `cache`. `hub.go_offline()` cuts it off."""
    with Hub() as hub:
        url = f"http://127.0.0.1:{hub.server_port}"
        settings = {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_OFFLINE": False,
            "HF_HUB_CACHE": cache,
            "HF_ASSETS_CACHE": cache,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        hub.go_offline = lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        threading.Thread(target=hub.serve_forever, args=[0.01]).start()
        try:
            yield hub
        finally:
            hub.shutdown()
