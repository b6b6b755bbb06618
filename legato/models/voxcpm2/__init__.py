"""VoxCPM2: two language models and a flow head make patches of latents, and a causal VAE plays them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from legato.contract.pipeline import Lookalike, Option, Pipeline
from legato.contract.settings import StageSettings

RUNTIME = "voxcpm2_runtime_config."

_ALWAYS = {
    "enable_batched_cfm": "one solver call serves every row of a step",
    "enable_batched_vae_decode": "one VAE call serves every segment that has as many patches waiting",
    "enable_batched_fsq_fusion": "the quantiser and the fusion run on the whole batch",
    "enable_batched_prefill_tail": "first patches are batched like any others",
    "coalesce_audio_d2h": "each VAE call's audio leaves the device in one copy",
    "enable_loc_dit_fused_qkv": "the q, k and v matrices are fused at load",
    "enable_loc_dit_fused_mlp": "the gate and up matrices are fused at load",
    "enable_loc_dit_zero_dt_cache": "every time token is computed once, at load",
    "enable_loc_dit_skip_qkv_contig": "attention reads q, k and v in place",
}
_NO_SOLVER_GRAPH = "the solver is part of the one graph that spans the step"
_NO_COMPILER = "nothing is compiled; the step runs in a CUDA graph"
_OWN_PROCESS = "the VAE runs in code2wav, so its copies never hold up the talker"
_SEEDED = "noise always depends on the request's seed and the patch's index alone"
_METRICS = "step times are in the Prometheus metrics"
_NO_EFFECT: dict[str, tuple[type, str]] = {
    "enable_vae_cuda_graph": (bool, "the VAE runs in CUDA graphs whenever the talker does"),
    "enable_cfm_cuda_graph": (bool, _NO_SOLVER_GRAPH),
    "enable_cfm_prealloc_output": (bool, _NO_SOLVER_GRAPH),
    "enable_loc_dit_reduce_overhead_no_cg": (bool, _NO_COMPILER),
    "enable_loc_dit_fullgraph_no_cg": (bool, _NO_COMPILER),
    "enable_loc_dit_fast_rope": (bool, "positions are always rotated in float32, as the makers do"),
    "cfg_cutoff_ratio": (float, "guidance applies to every solver step, as the makers have it"),
    "decode_graph_capture_policy": (str, "batches are padded to 1, 2, 4 and then multiples of 8 rows"),
    "batched_fsq_fusion_max_batch": (int, "the quantiser and the fusion run on a batch of any size"),
    "enable_delayed_audio_copy": (bool, _OWN_PROCESS),
    "delayed_audio_copy_use_events": (bool, _OWN_PROCESS),
    "deterministic_cfm_noise": (bool, _SEEDED),
    "deterministic_cfm_seed": (int, _SEEDED),
    "enable_profiling": (bool, _METRICS),
    "enable_nvtx_profile": (bool, _METRICS),
    "enable_loc_dit_layer_nvtx": (bool, _METRICS),
}
_OPTIONS = {
    "vae_decode_every": Option(int, "a chunk holds this many patches, times audio_emit_every", minimum=1),
    "audio_emit_every": Option(int, "a chunk holds this many times vae_decode_every patches", minimum=1),
    "enable_unified_decode_graph": Option(
        bool, "decides, over enforce_eager, whether a GPU runs the whole step as one CUDA graph"
    ),
    "unified_decode_graph_max_batch_size": Option(
        int, "the most rows in the CUDA graph over the whole step; a larger step runs in parts", minimum=1
    ),
    "inference_timesteps": Option(int, "solver steps for each patch; the makers use 10", minimum=2),
    "cfg_value": Option(
        float, "the default guidance scale; at 1 the solver drops its unconditional rows", minimum=0
    ),
    "startup_lora_path": Option(str, "the folder or file of a LoRA adapter, which is merged at load"),
    **{name: Option(bool, f"always so here: {how}", applied=False) for name, how in _ALWAYS.items()},
    **{name: Option(kind, why, applied=False) for name, (kind, why) in _NO_EFFECT.items()},
}


def with_graph_options(settings: StageSettings) -> StageSettings:
    """In vLLM-Omni's file, `enforce_eager` turns off only vLLM's graphs, and the model captures its own."""
    graphs = settings.options.get(RUNTIME + "enable_unified_decode_graph", not settings.enforce_eager)
    rows = settings.max_num_seqs
    if graphs and settings.device != "cpu":
        rows = min(rows, settings.options.get(RUNTIME + "unified_decode_graph_max_batch_size", rows))
    return replace(settings, enforce_eager=not graphs, max_num_seqs=rows)


def _chunk_frames(options: Mapping[str, Any]) -> int | None:
    decode_every = options.get(RUNTIME + "vae_decode_every")
    emit_every = options.get(RUNTIME + "audio_emit_every")
    if decode_every is None and emit_every is None:
        return None
    return int(decode_every or 3) * int(emit_every or 1)  # vLLM-Omni's defaults


PIPELINE = Pipeline(
    name="voxcpm2",
    default_model="openbmb/VoxCPM2",
    revisions={"openbmb/VoxCPM2": "32279effe8c19989596f05d353d1447f51d9e915"},
    files=("config.json", "tokenizer.json", "model.safetensors", "audiovae.*"),
    lookalikes=(Lookalike("an earlier VoxCPM", r"voxcpm-?(0\.5b|1\.5)\b"),),
    licence="Apache-2.0",
    download_bytes={"openbmb/VoxCPM2": 4_960_000_000},
    talker="legato.models.voxcpm2.talker:load",
    decoder="legato.models.voxcpm2.decoder:load",
    reading="legato.models.voxcpm2.reading:describe",
    random_checkpoint="legato.synthetic.voxcpm2:write",
    initial_chunk_frames=1,
    chunk_frames=2,
    left_context_frames=5,
    model_hints=("voxcpm",),
    telltale_keys=("voxcpm2_",),
    options={RUNTIME + name: option for name, option in _OPTIONS.items()},
    sampling_keys=("max_tokens",),
    chunk_frames_from_options=_chunk_frames,
)
