# The MoE Ming-omni-tts on one GPU of 48 GB or more, with batching and CUDA graphs in both stages.
# Its talker has 33 GB of weights. `legato check ming_tts_moe` says what every key does.
pipeline: ming_tts_moe
model: inclusionAI/Ming-omni-tts-16.8B-A3B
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
    # Taken at start-up, as far as the cache's cap (16 GiB, at 57 KB for each position) needs it.
    gpu_memory_utilization: 0.86
    kv_cache_memory_bytes: 17179869184
    max_num_seqs: auto
    max_model_len: 4096
    output_connectors:
      to_stage_1: talker_to_code2wav

  - stage_id: 1
    devices: "0"
    gpu_memory_utilization: 0.1
    max_num_seqs: auto
    input_connectors:
      from_stage_0: talker_to_code2wav
