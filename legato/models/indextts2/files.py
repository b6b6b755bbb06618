"""The files of IndexTTS2's main checkpoint."""

import logging
from collections.abc import Sequence
from pathlib import Path

from legato.models.indextts2 import PIPELINE
from legato.models.indextts2.auxiliary import BIGVGAN, CAMPPLUS, CODEC, W2V_BERT
from legato.nn.checkpoint import find_checkpoint
from legato.nn.weights import Weights

log = logging.getLogger(__name__)

CONFIG = "config.yaml"
GPT = "gpt.pth"
S2MEL = "s2mel.pth"
TOKENIZER = "bpe.model"
FEATURE_STATS = "wav2vec2bert_stats.pt"
EMOTION_STYLES = "feat1.pt"
EMOTION_VECTORS = "feat2.pt"
EMOTION_TEXT_MODEL = "qwen0.6bemo4-merge"


def find_main(model: str, files: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The main checkpoint's folder. Both stages start here, so this is where the licences are logged."""
    parts = "; ".join(f"{part.repository} ({part.licence})" for part in (CODEC, W2V_BERT, CAMPPLUS, BIGVGAN))
    log.warning("IndexTTS2 is under the %s. It needs, as reported: %s", PIPELINE.licence, parts)
    return find_checkpoint(model, files, optional, lookalikes=PIPELINE.lookalikes)


def open_gpt(main: Path) -> Weights:
    return Weights.open(main / GPT).without_prefix("model/")


def s2mel_part(s2mel: Weights, name: str) -> Weights:
    return s2mel.under(f"net/{name}/").without_prefix("module.")
