"""The protocols: adapters from each one to a session. They hold no policy."""
