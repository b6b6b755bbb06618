"""Piper voices: VITS on ONNX Runtime."""

from legato.models.pipeline import Pipeline

PIPELINE = Pipeline(
    name="piper",
    default_model="en_US-ljspeech-medium",
    talker="legato.models.piper.talker:load",
    decoder="legato.models.piper.decoder:load",
    initial_chunk_frames=12,
    chunk_frames=32,
    left_context_frames=24,
    cpu_only=True,
    model_hints=("piper", ".onnx", "-low", "-medium", "-high"),
)
