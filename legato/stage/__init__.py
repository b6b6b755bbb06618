"""What the talker and code2wav services share: one loop around different models."""
