"""What several models share: checkpoints, devices, noise and audio features."""
