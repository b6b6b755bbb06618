"""Checks that a checkpoint speaks: `legato verify`."""
