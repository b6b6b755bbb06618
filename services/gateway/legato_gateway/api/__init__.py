"""The front doors: adapters from each protocol to a stream. They hold no policy."""
