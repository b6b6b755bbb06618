"""Legato's own runner: a PyTorch backbone over a paged KV cache."""
