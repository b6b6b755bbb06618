"""A server that clones voices, needs a key, and may take references from a folder and a few web servers."""

import contextlib
import http.server
import ssl
import threading
from urllib.parse import unquote

from tests.support.certificates import self_signed
from tests.support.servers import serve
from tests.support.sound import chirp, wav_file

KEY = "the-second-key"
MAX_REFERENCE_BYTES = 1 << 20
_DEPLOY = f"""
base_config: cosyvoice3
scheduling: fifo
first_audio_budget_s: 120
model_aliases: [house-model]
voice_aliases: {{nova: Ama}}
limits: {{max_reference_bytes: {MAX_REFERENCE_BYTES}, max_text_chars: 2000}}
stages:
  - stage_id: 0
    default_sampling_params: {{max_tokens: 12}}
"""


CLIP = wav_file(chirp(1.2, 16_000), 16_000)
_FILES = {
    "/clip.wav": CLIP,
    "/huge.wav": bytes(MAX_REFERENCE_BYTES + 1),
    "/page.html": b"<html>A page</html>",
}


class _Media(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        path, _, target = self.path.partition("?")
        data = _FILES.get(path)
        if path in ("/redirect", "/loop"):
            self.send_response(302)
            self.send_header("Location", unquote(target) or path)
        else:
            self.send_response(404 if data is None else 200)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(data or b"")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def media_server(cert_and_key=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Media) as server:
        if cert_and_key:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*cert_and_key)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def guarded_server(checkpoint, folder):
    (folder / "deploy.yaml").write_text(_DEPLOY)
    for name in ("media", "known", "unknown"):
        (folder / name).mkdir()
    known, unknown = self_signed(folder / "known"), self_signed(folder / "unknown")
    with (
        media_server() as media,
        media_server(known) as trusted,
        media_server(unknown) as untrusted,
        serve(
            *(folder / "deploy.yaml", "--model", checkpoint, "--device", "cpu"),
            *("--api-key", "the-first-key", "--api-key", KEY, "--allowed-local-media-path", folder / "media"),
            *(f"--allowed-media-domains={one.host}" for one in (media, trusted, untrusted)),
            env={"SSL_CERT_FILE": str(known[0])},
        ) as server,
    ):
        server.media, server.media_dir = media, folder / "media"
        server.trusted, server.untrusted = trusted, untrusted
        yield server
