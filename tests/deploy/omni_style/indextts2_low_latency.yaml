# The keys of vLLM-Omni's file of this name, with values of our own. It names no pipeline.
trust_remote_code: false
async_chunk: false
stages:
  - stage_id: 0
    devices: "0"
    gpu_memory_utilization: 0.5
    max_num_seqs: 12
    max_num_batched_tokens: 6144
    max_model_len: 2400
    enforce_eager: false
    enable_prefix_caching: false
    async_scheduling: false
    attention_backend: FLASH_ATTN
    tokenizer: gpt2
    skip_tokenizer_init: true
    compilation_config:
      {cudagraph_capture_sizes: [1, 4, 12], cudagraph_mode: PIECEWISE, cudagraph_num_of_warmups: 2}
    default_sampling_params:
      {detokenize: false, max_tokens: 1400, repetition_penalty: 8.0, stop_token_ids: [8193],
       temperature: 0.7, top_k: 20, top_p: 0.9}
    output_connectors: {to_stage_1: link}
  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.3
    max_num_seqs: 3
    max_num_batched_tokens: 6144
    max_model_len: 16384
    enforce_eager: true
    enable_prefix_caching: false
    async_scheduling: false
    tokenizer: gpt2
    skip_tokenizer_init: true
    hf_overrides:
      diffusion_steps: 10
      s2mel_dit_bf16: true
      s2mel_dit_cuda_graph: true
      s2mel_dit_cuda_graph_max_graphs: 6
      s2mel_vocoder_bf16: false
      s2mel_vocoder_capture_sizes: [128, 320, 512]
      s2mel_vocoder_compile_shapes: [320]
      s2mel_vocoder_cuda_graph: true
    default_sampling_params: {max_tokens: 16000, temperature: 0.0}
    input_connectors: {from_stage_0: link}
connectors:
  link:
    name: SharedMemoryConnector
    extra:
      codec_streaming: false
      connector_get_max_wait: 100
      connector_get_max_wait_first_chunk: 1000
      connector_get_sleep_s: 0.02
