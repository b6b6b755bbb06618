"""CosyVoice3."""

from legato.models.pipeline import Pipeline

PIPELINE = Pipeline(
    name="cosyvoice3",
    default_model="FunAudioLLM/Fun-CosyVoice3-0.5B-2512",
    talker="legato.models.cosyvoice3.talker:load",
    decoder="legato.models.cosyvoice3.decoder:load",
    initial_chunk_frames=15,
    chunk_frames=25,
    left_context_frames=25,
    engines=("native", "vllm"),
    model_hints=("cosyvoice",),
)
