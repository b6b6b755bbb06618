# The keys of vLLM-Omni's file of this name, with values of our own. It has one stage, and names no pipeline.
dtype: bfloat16
async_chunk: false
stages:
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.7
    kv_cache_memory_bytes: 2000000000
    max_num_seqs: 6
    max_num_batched_tokens: 3072
    max_model_len: 3072
    enforce_eager: true
    enable_prefix_caching: false
    async_scheduling: false
    trust_remote_code: false
    default_sampling_params:
      {max_tokens: 3072, repetition_penalty: 1.0, seed: 7, temperature: 0.0, top_k: -1, top_p: 1.0}
    engine_extras:
      hf_overrides:
        voxcpm2_runtime_config:
          audio_emit_every: 1
          coalesce_audio_d2h: false
          enable_batched_cfm: true
          enable_batched_vae_decode: true
          enable_loc_dit_fused_mlp: false
          enable_loc_dit_fused_qkv: true
          enable_loc_dit_reduce_overhead_no_cg: false
          enable_loc_dit_skip_qkv_contig: true
          enable_loc_dit_zero_dt_cache: false
          enable_unified_decode_graph: true
          unified_decode_graph_max_batch_size: 6
          vae_decode_every: 4
