"""What several models share: phonemes, audio features and the encoders that prepare voices."""
