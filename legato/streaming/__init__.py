"""Playout, scheduling, admission and chunking: plain code that is given the time."""
