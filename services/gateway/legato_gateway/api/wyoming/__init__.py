"""The Wyoming door, for Home Assistant."""
