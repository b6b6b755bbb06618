"""The stages' replicas: finding them, setting them up, and holding calls to them."""
