"""The HTTP routes and the WebSocket, as OpenAI and vLLM-Omni have them."""
