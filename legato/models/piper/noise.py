"""The model's two sources of randomness, as functions of the seed and the position."""

import numpy as np

from legato.cpu.layers import Floats

_DURATIONS, _LATENTS = range(2)
_PAGE = 64  # frames that share a generator


def duration_noise(seed: int, passage: int, phonemes: int) -> Floats:
    """`[phonemes, 2]`."""
    return np.random.default_rng([_DURATIONS, passage, seed]).standard_normal((phonemes, 2), np.float32)


def latent_noise(seed: int, start: int, stop: int, width: int) -> Floats:
    """`[stop - start, width]`: those frames of the segment's noise, however it is sliced."""
    pages = [
        np.random.default_rng([_LATENTS, page, seed]).standard_normal((_PAGE, width), np.float32)
        for page in range(start // _PAGE, stop // _PAGE + 1)
    ]
    return np.concatenate(pages)[start % _PAGE :][: stop - start]
