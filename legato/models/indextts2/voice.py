"""Turns reference audio into all that the two stages need of a voice, so that no request does it again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import SeamlessM4TFeatureExtractor

from legato.contract.voices import Arrays, Clip, PreparedVoice, VoiceSource
from legato.errors import InvalidRequestError
from legato.models.common.features import SPEECH_RATE, check_reference, kaldi_fbank, log_mel, resample
from legato.models.indextts2 import files
from legato.models.indextts2.campplus import load_campplus
from legato.models.indextts2.codec import load_codec_encoder
from legato.models.indextts2.conditioning import load_conditioning
from legato.models.indextts2.config import MEL_HOP, SAMPLE_RATE, Config
from legato.models.indextts2.emotion import EMOTION_AUDIO
from legato.models.indextts2.w2v_bert import SemanticFeatures, load_w2v_bert
from legato.nn.checkpoint import read_json
from legato.nn.weights import Weights

_USED_S = 15
_SHORTEST_S = 0.5  # the flow's head also counts on 16 frames of prompt


class VoicePreparer(nn.Module):
    """Runs the voice encoders on a clip. It uses float32 whatever the talker's dtype, since it runs once a
    voice."""

    def __init__(
        self, main: Path, config: Config, gpt: Weights, device: torch.device, options: Mapping[str, Any]
    ) -> None:
        super().__init__()
        w2v, codec, campplus = (
            part.weights_file(main, options) for part in (files.W2V_BERT, files.CODEC, files.CAMPPLUS)
        )
        self._device = device
        self.features = SemanticFeatures(
            SeamlessM4TFeatureExtractor(**read_json(w2v.with_name("preprocessor_config.json"))),
            load_w2v_bert(read_json(w2v.with_name("config.json")), Weights.open(w2v), device),
            Weights.open(main / files.FEATURE_STATS),
        )
        self.codec = load_codec_encoder(config.semantic_codec, Weights.open(codec), device)
        self.campplus = load_campplus(Weights.open(campplus), device)
        self.conditioning = load_conditioning(config, gpt, device)

    @torch.inference_mode()
    def prepare(self, source: VoiceSource) -> PreparedVoice:
        speakers = [_opening(clip) for clip in source.clips if clip.role == "speaker"]
        emotions = [_opening(clip) for clip in source.clips if clip.role == EMOTION_AUDIO]
        if len(speakers) != 1:
            raise InvalidRequestError("IndexTTS2 needs exactly one reference clip", param="ref_audio")

        audio = resample(speakers[0].samples, speakers[0].sample_rate, SAMPLE_RATE)
        speech = resample(audio.numpy(), SAMPLE_RATE, SPEECH_RATE)
        features, fbank = self.features(speech), kaldi_fbank(speech).to(self._device)
        style = self.campplus(fbank - fbank.mean(dim=0))
        talker = {
            "speaker": self.conditioning.speaker(features),
            "emotion": self.conditioning.emotion(features),
            "style": style,
        }
        for clip in emotions:
            acted = self.features(resample(clip.samples, clip.sample_rate, SPEECH_RATE))
            talker[EMOTION_AUDIO] = self.conditioning.emotion(acted)
        decoder = {
            "codes": self.codec(features).int(),
            "mel": log_mel(audio, rate=SAMPLE_RATE, fft=1024, hop=MEL_HOP),
            "style": style,
        }
        return PreparedVoice(_on_host(talker), _on_host(decoder))


def _opening(clip: Clip) -> Clip:
    opening = Clip(clip.samples[: _USED_S * clip.sample_rate], clip.sample_rate, role=clip.role)
    check_reference(opening, min_s=_SHORTEST_S)
    return opening


def _on_host(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.contiguous().cpu().numpy() for name, tensor in tensors.items()}
