"""The rates and sizes that every CosyVoice3 checkpoint shares.

A *token* is the talker's frame, 40 ms. In this package a bare *frame* is one of mel, 20 ms.
"""

SAMPLE_RATE = 24_000
SPEECH_TOKENS = 6561
"""Ids from here up are the talker's own, and never reach the decoder."""
NO_TOKEN = -1
"""Stands before a sequence's start and after its end."""
FRAMES_PER_TOKEN = 2
SAMPLES_PER_FRAME = 480
MEL_BINS = 80
SPEAKER_WIDTH = 192

BLOCK_TOKENS = 25
"""The flow's attention is causal between blocks, which are counted from the voice prompt's start."""
BLOCK_FRAMES = BLOCK_TOKENS * FRAMES_PER_TOKEN
TOKENS_AHEAD = 3
TOKENS_BEHIND = 2
"""The tokens either side of a block that its conditioning depends on."""
SOLVER_STEPS = 10
