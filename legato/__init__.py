"""Legato: streaming text-to-speech."""
