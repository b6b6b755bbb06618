"""What the HTTP and WebSocket doors share: the server, its guard, and ways to reply."""
