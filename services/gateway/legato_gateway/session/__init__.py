"""One stream and its turns: commands in, events out."""
