"""The forecast, and all that is decided from it: plain code that is given the time."""
