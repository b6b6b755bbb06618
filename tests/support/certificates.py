"""TLS for servers that tests start."""

import subprocess

from tests.support.programs import require


def self_signed(folder):
    """The paths of a new certificate for 127.0.0.1, and of its key."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    name = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([require("openssl"), *f"{request} {name}".split()], cwd=folder, check=True)
    return folder / "cert.pem", folder / "key.pem"
