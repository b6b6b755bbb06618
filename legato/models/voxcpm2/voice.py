"""A clip, encoded once for each place in a prompt that it can take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.nn.functional import pad

from legato.contract.voices import Clip, PreparedVoice
from legato.models.common.features import check_reference, resample
from legato.models.voxcpm2.config import Config
from legato.models.voxcpm2.head import VoxCpmHead
from legato.models.voxcpm2.vae import VaeEncoder

# The talker's arrays. A clip without a transcript has only the first.
REFERENCE = "reference"  # [patches, input_width]: backbone inputs, for the place before the text
CONTINUATION = "continuation"  # the same, for the place after it
TRANSCRIPT = "transcript"  # UTF-8
LEAD_IN = "lead_in"  # [patches, latent_width]: how the clip ends. The decoder has it too

_LEAD_IN_PATCHES = 3
_SHORTEST_CLIP_S = 0.5


def prepare(clip: Clip, config: Config, encoder: VaeEncoder, head: VoxCpmHead) -> PreparedVoice:
    check_reference(clip, min_s=_SHORTEST_CLIP_S)
    audio = resample(clip.samples, clip.sample_rate, config.audio_vae_config.sample_rate)
    missing = -len(audio) % config.clip_samples_per_patch
    reference = head.embed_patches(encoder(pad(audio, (0, missing))))
    talker: dict[str, NDArray[Any]] = {REFERENCE: reference.float().cpu().numpy()}
    if not clip.transcript.strip():
        return PreparedVoice(talker, {})

    # Padded on the left, so that no silence comes between the clip and the speech that continues it.
    patches = encoder(pad(audio, (missing, 0)))
    talker[CONTINUATION] = head.embed_patches(patches).float().cpu().numpy()
    talker[TRANSCRIPT] = np.frombuffer(clip.transcript.encode(), np.uint8)
    talker[LEAD_IN] = patches[-_LEAD_IN_PATCHES:].cpu().numpy()
    return PreparedVoice(talker, {LEAD_IN: talker[LEAD_IN]})
