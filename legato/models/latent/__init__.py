"""What VoxCPM2 and Ming-omni-tts share.

Both talkers make a *patch* at each step: a few frames of VAE latents, drawn by a small flow-matching
transformer and fed back to the language model. One patch is one frame on the wire.
"""
