"""Piper voices: VITS, on kernels that are compiled for the processor at hand."""

from legato.contract.pipeline import Option, Pipeline

PIPELINE = Pipeline(
    name="piper",
    default_model="en_US-ljspeech-medium",
    talker="legato.models.piper.talker:load",
    decoder="legato.models.piper.decoder:load",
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
