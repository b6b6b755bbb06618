from legato.launch import GatewayLaunch, run_service
from legato_gateway.server import serve

if __name__ == "__main__":
    run_service("gateway", GatewayLaunch, serve)
