"""A container's health check: exits with 0 while its service can make speech."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection

TIMEOUT_S = 3


def gateway_is_ready() -> bool:
    port = int(os.environ["LEGATO_HTTP_PORT"])
    connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)
    if os.environ.get("LEGATO_TLS_CERT"):
        # The certificate is for the public name, and this asks our own process.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        connection = HTTPSConnection("127.0.0.1", port, timeout=TIMEOUT_S, context=context)
    connection.request("GET", "/health")
    return connection.getresponse().status == 200


def stage_is_ready() -> bool:
    import grpc
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    address = f"127.0.0.1:{os.environ['LEGATO_PORT']}"
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=TIMEOUT_S)
    return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)


if __name__ == "__main__":
    is_ready = gateway_is_ready if sys.argv[1] == "gateway" else stage_is_ready
    sys.exit(0 if is_ready() else "not ready")
