"""What passes from Kokoro's talker to its decoder. A frame is 25 ms of audio.

A *passage* is what the model speaks in one run: a whole segment, unless that has too many phonemes. The
decoder normalises over a passage, so each frame's one token counts the frames of its passage that follow it.
"""

import numpy as np

from legato.contract.frames import Frames, FrameSpec
from legato.cpu.layers import Floats

SAMPLE_RATE, FRAME_SAMPLES = 24_000, 600
TEXT_CHANNELS, STYLE_CHANNELS = 512, 128

TEXT = slice(0, TEXT_CHANNELS)
"""The encoding of the frame's phoneme."""
PITCH, ENERGY = slice(TEXT.stop, TEXT.stop + 2), slice(TEXT.stop + 2, TEXT.stop + 4)
"""For each half of the frame. The pitch is in hertz."""
STYLE = slice(ENERGY.stop, ENERGY.stop + STYLE_CHANNELS)
"""The voice's timbre, which is the same throughout a passage. All zeros make the passage silent."""

SPEC = FrameSpec(
    token_width=1,
    latent_width=STYLE.stop,
    sample_rate=SAMPLE_RATE,
    samples_per_frame=FRAME_SAMPLES,
    lookahead=0,
    reach=None,
    whole_segments=True,
)


def passage_frames(latents: Floats) -> Frames:
    return Frames(np.arange(len(latents), dtype=np.int32)[::-1, None], latents)
