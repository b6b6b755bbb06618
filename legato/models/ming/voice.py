"""Clips and speaker vectors, turned once into the backbone's inputs."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from legato.contract.voices import PreparedVoice, VoiceSource
from legato.errors import InvalidRequestError
from legato.models.common.features import SPEECH_RATE, check_reference, resample
from legato.models.common.speaker import SpeakerEncoder
from legato.models.ming import dialogue
from legato.models.ming.config import SPEAKER_WIDTH, Config
from legato.models.ming.head import MingHead
from legato.models.ming.vae_encoder import VaeEncoder

# The talker's arrays. A voice without a transcript has only the first. The decoder needs none.
SPEAKERS = "speakers"  # [speakers, backbone width]
CLIP = "clip"  # [patches, backbone width]
HISTORY = "history"  # [patches, latent_width]: how the clip ends
TRANSCRIPT = "transcript"  # UTF-8

_SHORTEST_CLIP_S = 0.5


class VoicePreparer:
    def __init__(
        self, config: Config, speaker_encoder: SpeakerEncoder, encoder: VaeEncoder, head: MingHead
    ) -> None:
        self._config = config
        self._speaker_encoder = speaker_encoder
        self._encoder = encoder
        self._head = head

    @torch.inference_mode()
    def __call__(self, source: VoiceSource) -> PreparedVoice:
        _check(source)
        transcript = dialogue.joint_transcript([clip.transcript for clip in source.clips])
        speakers = self._head.embed_speakers(torch.tensor(self._speaker_vectors(source)))
        arrays: dict[str, NDArray[Any]] = {SPEAKERS: speakers.float().cpu().numpy()}
        if transcript:
            config = self._config
            rate = config.audio_tokenizer_config.sample_rate
            audio = torch.cat([resample(clip.samples, clip.sample_rate, rate) for clip in source.clips])
            patches = self._encoder(
                torch.nn.functional.pad(audio, (0, -len(audio) % config.samples_per_patch))
            )
            arrays[CLIP] = self._head.embed_patches(patches).float().cpu().numpy()
            arrays[HISTORY] = patches[-math.ceil(config.history_frames / config.patch_frames) :].cpu().numpy()
            arrays[TRANSCRIPT] = np.frombuffer(transcript.encode(), np.uint8)
        return PreparedVoice(talker=arrays, decoder={})

    def _speaker_vectors(self, source: VoiceSource) -> NDArray[np.float32]:
        if source.speaker_embedding is not None:
            return source.speaker_embedding.reshape(-1, SPEAKER_WIDTH)
        audios = (resample(clip.samples, clip.sample_rate, SPEECH_RATE) for clip in source.clips)
        return np.stack([self._speaker_encoder(audio) for audio in audios])


def _check(source: VoiceSource) -> None:
    if (vectors := source.speaker_embedding) is None:
        if not 1 <= len(source.clips) <= dialogue.MAX_SPEAKERS:
            raise InvalidRequestError(f"a voice takes 1 to {dialogue.MAX_SPEAKERS} clips", param="ref_audio")
    else:
        speakers, rest = divmod(vectors.size, SPEAKER_WIDTH)
        if rest or not 1 <= speakers <= dialogue.MAX_SPEAKERS or not np.isfinite(vectors).all():
            raise InvalidRequestError(
                f"speaker_embedding must be {SPEAKER_WIDTH} finite numbers for each of 1 to "
                f"{dialogue.MAX_SPEAKERS} speakers",
                param="speaker_embedding",
            )
        if len(source.clips) not in (0, speakers):
            raise InvalidRequestError(
                "speaker_embedding needs one vector for each clip", param="speaker_embedding"
            )
    for clip in source.clips:
        check_reference(clip, min_s=_SHORTEST_CLIP_S)
