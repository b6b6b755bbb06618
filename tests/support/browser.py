"""Headless Chromium, and a network between it and a server that a test can hold or cut."""

import contextlib
import math
import socket
import socketserver
import threading
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.programs import require

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium-headless-shell"), args=_QUIET)


class Network(socketserver.ThreadingTCPServer):
    """A TCP relay to a server's HTTP port. It has an `http_url` of its own, as a server has."""

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), None)
        self.http_url = f"http://127.0.0.1:{self.server_address[1]}"
        self.delivered = 0
        """Bytes passed from the server to the browser."""
        self._upstream = ("127.0.0.1", urlsplit(server.http_url).port)
        self._limit = math.inf
        self._changed = threading.Condition()
        self._sockets = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def hold_after(self, count):
        """Deliver about so many more bytes, and then nothing until `release` or `cut`."""
        with self._changed:
            self._limit = self.delivered + count
            self._changed.notify_all()

    def release(self):
        self.hold_after(math.inf)

    def cut(self):
        """Drop every open connection. New ones work."""
        _drop(self._sockets)
        self.release()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def finish_request(self, browser, _):
        with socket.create_connection(self._upstream) as server:
            self._sockets += [browser, server]
            requests = threading.Thread(target=_copy, args=(browser, server, lambda _: None))
            requests.start()
            _copy(server, browser, self._await_turn)
            requests.join()

    def _await_turn(self, count):
        with self._changed:
            self._changed.wait_for(lambda: self.delivered < self._limit)
            self.delivered += count


def _copy(source, target, before_sending):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            before_sending(len(data))
            target.sendall(data)
    _drop([source, target])


def _drop(sockets):
    for end in list(sockets):
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
