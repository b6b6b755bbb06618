"""What a pipeline would cost on one H100: its full-size code, counted on the pretend device."""
