# The keys of vLLM-Omni's file of this name, with values of our own.
pipeline: ming_tts_moe
dtype: bfloat16
async_chunk: true
enable_prefix_caching: false
trust_remote_code: false
stages:
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.7
    tensor_parallel_size: 1
    max_num_seqs: 3
    max_num_batched_tokens: 4096
    max_model_len: 4096
    enforce_eager: false
    enable_prefix_caching: false
    async_scheduling: true
    moe_backend: triton
    compilation_config: {cudagraph_mode: FULL_DECODE_ONLY}
    default_sampling_params: {detokenize: false, max_tokens: 300, temperature: 0.0, top_k: -1, top_p: 1.0}
    output_connectors: {to_stage_1: link}
  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.15
    max_num_seqs: 2
    max_num_batched_tokens: 4096
    max_model_len: 4096
    enforce_eager: true
    enable_prefix_caching: false
    async_scheduling: true
    default_sampling_params: {detokenize: false, max_tokens: 2, temperature: 0.0, top_k: -1, top_p: 1.0}
    input_connectors: {from_stage_0: link}
connectors:
  link:
    name: SharedMemoryConnector
    extra: {initial_latent_chunk_size: 3, latent_chunk_size: 10, latent_left_context: 1}
