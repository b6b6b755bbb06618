"""How the processes talk: channels, listening and wire formats."""
