"""Real nginx, with the configurations that docs/http.md shows."""

import contextlib
import re
import socket
import subprocess

from tests.support.programs import ROOT, require
from tests.support.servers import wait_for


def documented_blocks():
    return re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/http.md").read_text("utf-8"), re.DOTALL)


@contextlib.contextmanager
def nginx(http_block, port, folder):
    """Gives control back once `port` is open."""
    spools = " ".join(f"{name}_temp_path .;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    http = f"http {{ access_log off; {spools} {http_block} }}"
    (folder / "nginx.conf").write_text(f"daemon off; master_process off; pid pid; events {{}} {http}")

    def listening():
        assert process.poll() is None, (folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([require("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "log"]) as process:
        try:
            wait_for(listening, "nginx to listen")
            yield
        finally:
            process.kill()
