"""Deepgram's text-to-speech protocol, `/v1/speak`, over HTTP and WebSocket."""
