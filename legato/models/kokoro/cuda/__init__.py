"""Kokoro on a GPU: the same networks in PyTorch, on a padded batch of passages. Only this needs torch."""
