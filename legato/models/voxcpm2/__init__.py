"""VoxCPM2."""

from legato.models.pipeline import Pipeline

PIPELINE = Pipeline(
    name="voxcpm2",
    default_model="openbmb/VoxCPM2",
    talker="legato.models.voxcpm2.talker:load",
    decoder="legato.models.voxcpm2.decoder:load",
    initial_chunk_frames=1,
    chunk_frames=2,
    left_context_frames=5,
    model_hints=("voxcpm",),
    telltale_keys=("voxcpm2_",),
)
