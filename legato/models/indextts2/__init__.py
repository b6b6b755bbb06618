"""IndexTTS2."""

from legato.models.pipeline import Pipeline

PIPELINE = Pipeline(
    name="indextts2",
    default_model="IndexTeam/IndexTTS-2",
    talker="legato.models.indextts2.talker:load",
    decoder="legato.models.indextts2.decoder:load",
    initial_chunk_frames=25,
    chunk_frames=50,
    left_context_frames=25,
    engines=("native", "vllm"),
    model_hints=("indextts",),
    telltale_keys=("s2mel_",),
)
