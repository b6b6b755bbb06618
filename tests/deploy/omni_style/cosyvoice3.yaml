# The keys of vLLM-Omni's file of this name, with values of our own.
pipeline: cosyvoice3
async_chunk: true
stages:
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.3
    max_num_seqs: 6
    max_num_batched_tokens: 16384
    enforce_eager: false
    enable_prefix_caching: false
    disable_hybrid_kv_cache_manager: true
    mm_processor_cache_gb: 1
    skip_mm_profiling: true
    trust_remote_code: false
    default_sampling_params: {max_tokens: 1800, repetition_penalty: 1.001, top_k: 20, top_p: 0.9}
    output_connectors: {to_stage_1: link}
  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.25
    max_num_seqs: 5
    max_num_batched_tokens: 16384
    max_model_len: 16384
    enforce_eager: true
    enable_prefix_caching: false
    disable_hybrid_kv_cache_manager: true
    skip_mm_profiling: true
    trust_remote_code: false
    default_sampling_params: {max_tokens: 1800}
    input_connectors: {from_stage_0: link}
connectors:
  link:
    name: SharedMemoryConnector
    extra:
      codec_chunk_frames: 20
      codec_left_context_frames: 10
      codec_streaming: true
      codec_vocab_size: 6561
      connector_get_max_wait: 100
      connector_get_max_wait_first_chunk: 1000
      connector_get_sleep_s: 0.02
