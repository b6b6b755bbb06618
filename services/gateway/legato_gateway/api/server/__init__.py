"""What the HTTP and WebSocket protocols share: the server, its guard, and ways to reply."""
