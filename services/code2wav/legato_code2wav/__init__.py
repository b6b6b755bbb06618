"""The code2wav service."""
