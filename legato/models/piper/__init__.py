"""Piper voices: VITS, on kernels that are compiled for the processor at hand."""

from legato.contract.pipeline import Option, Pipeline
from legato.models.piper.lookup import DEFAULT_VOICE, check_model

PIPELINE = Pipeline(
    name="piper",
    default_model=DEFAULT_VOICE,
    files=("*.onnx",),
    check_model=check_model,
    licence="each voice has its own, in the MODEL_CARD beside it on the hub",
    download_bytes={"rhasspy/piper-voices": 63_500_000, "*_*-medium": 63_500_000, "*_*-high": 114_200_000},
    list_voices="legato.models.piper.voice:list_voices",
    talker="legato.models.piper.talker:load",
    decoder="legato.models.piper.decoder:load",
    reading="legato.models.piper.reading:describe",
    initial_chunk_frames=9,
    chunk_frames=36,
    left_context_frames=22,
    cpu_only=True,
    voices_are_models=True,
    model_hints=("piper", ".onnx", "-x_low", "-low", "-medium", "-high"),
    options={
        "noise_scale": Option(float, "how much the sound varies with the seed; 0 to 2", minimum=0),
        "noise_w": Option(float, "how much the rhythm varies with the seed; 0 to 2", minimum=0),
        "gain": Option(
            float, "multiplies the model's own level, in place of calibrating it; up to 8", minimum=0
        ),
    },
)
