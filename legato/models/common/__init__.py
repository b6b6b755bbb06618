"""What several models share: audio features and the encoders that prepare voices."""
