"""Turns a reference clip into the conditioning of both stages."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from legato.contract.voices import PreparedVoice, VoiceSource
from legato.errors import InvalidRequestError
from legato.models.common.features import SPEECH_RATE, check_reference, log_mel, resample, whisper_log_mel
from legato.models.common.onnx_graph import open_graph
from legato.models.common.speaker import SpeakerEncoder
from legato.models.cosyvoice3.geometry import FRAMES_PER_TOKEN, SAMPLE_RATE, SAMPLES_PER_FRAME

TOKENIZER_FILE = "speech_tokenizer_v3.onnx"
SPEAKER_FILE = "campplus.onnx"
FILES = (TOKENIZER_FILE, SPEAKER_FILE)

MIN_REFERENCE_S = 0.5
MAX_REFERENCE_S = 30  # the speech tokenizer's own limit; cutting a clip would falsify its transcript


class VoicePreparer:
    """Runs on the CPU, so that a new voice takes nothing from the turns on the GPU."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = open_graph(folder / TOKENIZER_FILE)
        self._speaker = SpeakerEncoder(folder / SPEAKER_FILE)

    def prepare(self, source: VoiceSource) -> PreparedVoice:
        if len(source.clips) != 1:
            raise InvalidRequestError("CosyVoice3 takes its voice from one reference clip", param="ref_audio")
        clip = source.clips[0]
        check_reference(clip, min_s=MIN_REFERENCE_S, max_s=MAX_REFERENCE_S)

        speech = resample(clip.samples, clip.sample_rate, SPEECH_RATE)
        tokens = self._tokenize(speech)
        mel = prompt_mel(resample(clip.samples, clip.sample_rate, SAMPLE_RATE)).numpy()
        tokens = tokens[: len(mel) // FRAMES_PER_TOKEN]
        mel = mel[: len(tokens) * FRAMES_PER_TOKEN]
        return PreparedVoice(
            talker={"tokens": tokens, "transcript": np.frombuffer(clip.transcript.encode(), np.uint8)},
            decoder={"tokens": tokens, "mel": mel, "speaker": self._speaker(speech)},
        )

    def _tokenize(self, speech: Tensor) -> NDArray[np.int32]:
        features = whisper_log_mel(speech).T[None].contiguous().numpy()  # [1, 128, frames]
        length = np.array([features.shape[-1]], np.int32)
        names = [entry.name for entry in self._tokenizer.get_inputs()]
        tokens = self._tokenizer.run(None, {names[0]: features, names[1]: length})[0]
        return np.asarray(tokens, np.int32).reshape(-1)


def prompt_mel(audio: Tensor) -> Tensor:
    """24 kHz `[samples]` to `[frames, 80]`."""
    return log_mel(audio, rate=SAMPLE_RATE, fft=4 * SAMPLES_PER_FRAME, hop=SAMPLES_PER_FRAME)
