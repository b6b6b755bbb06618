"""The talker service."""
