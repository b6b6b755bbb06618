"""The entry point of the gateway's process."""

from legato.process.service import run_service
from legato.transport.launch import GatewayLaunch
from legato_gateway.server import serve

if __name__ == "__main__":
    run_service("gateway", GatewayLaunch, serve)
