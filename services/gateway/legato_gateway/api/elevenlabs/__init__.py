"""ElevenLabs' text-to-speech protocol, over HTTP and two WebSockets."""
