"""Audio in and out: decoding references; stretching, resampling and encoding speech."""
