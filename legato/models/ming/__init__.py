"""Ming-omni-tts."""

from dataclasses import replace

from legato.models.pipeline import Pipeline

DENSE = Pipeline(
    name="ming_tts",
    default_model="inclusionAI/Ming-omni-tts-0.5B",
    talker="legato.models.ming.talker:load",
    decoder="legato.models.ming.decoder:load",
    initial_chunk_frames=1,
    chunk_frames=2,
    left_context_frames=0,
    engines=("native", "vllm"),
    model_hints=("ming-omni-tts-0.5b",),
)
MOE = replace(
    DENSE,
    name="ming_tts_moe",
    default_model="inclusionAI/Ming-omni-tts-16.8B-A3B",
    model_hints=("ming-omni-tts-16.8b",),
)
