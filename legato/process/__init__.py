"""Launching and supervising the services."""
