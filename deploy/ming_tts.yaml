# The dense Ming-omni-tts on one GPU of 12 GB or more, with batching and CUDA graphs in both stages.
# `legato check ming_tts` says what every key does.
pipeline: ming_tts
model: inclusionAI/Ming-omni-tts-0.5B
dtype: bfloat16

async_chunk: true
scheduling: deadline
chunking: adaptive

connectors:
  talker_to_code2wav:
    name: SharedMemoryConnector
    extra:
      # A frame is one patch: 320 ms of audio. The first leaves as soon as it is made.
      initial_latent_chunk_size: 1
      latent_chunk_size: 2
      # code2wav carries each segment's state, and a failover sends whatever context it needs.
      latent_left_context: 0

stages:
  - stage_id: 0
    devices: "0"
    # Taken at start-up, as far as the cache's cap (8 GiB, at 12 KB for each position) needs it.
    gpu_memory_utilization: 0.55
    kv_cache_memory_bytes: 8589934592
    max_num_seqs: auto
    max_model_len: 4096
    output_connectors:
      to_stage_1: talker_to_code2wav

  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.3
    max_num_seqs: auto
    input_connectors:
      from_stage_0: talker_to_code2wav
