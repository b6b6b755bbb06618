"""The voice store, and resolving a request's voice."""
