"""What the host adds to a lone request's first audio, on a device that only takes time."""
