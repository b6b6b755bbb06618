"""The certificate of the HTTP and gRPC ports."""

import ssl
from pathlib import Path

import grpc

from legato.errors import ConfigurationError


class Tls:
    def __init__(self, cert_path: str | None, key_path: str | None) -> None:
        if not cert_path or not key_path:
            raise ConfigurationError("TLS needs both --tls-cert and --tls-key")
        self.for_http = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            self.for_http.load_cert_chain(cert_path, key_path, password="")
            pair = Path(key_path).read_bytes(), Path(cert_path).read_bytes()
        except OSError as error:
            raise ConfigurationError(
                f"--tls-cert and --tls-key must be a PEM certificate and its unencrypted key: {error}"
            ) from error
        self.for_grpc = grpc.ssl_server_certificate_configuration([pair])
