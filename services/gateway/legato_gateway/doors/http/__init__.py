"""The HTTP and WebSocket front doors, as OpenAI and vLLM-Omni have them."""

from legato_gateway.doors.http.app import create_app
from legato_gateway.doors.http.settings import DoorSettings

__all__ = ["DoorSettings", "create_app"]
