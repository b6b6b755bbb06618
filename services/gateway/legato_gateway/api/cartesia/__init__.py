"""Cartesia's protocol, which gives Pipecat and LiveKit text in pieces, word times and barge-in."""
