# CosyVoice3 on one GPU of 24 GB or more. `legato check cosyvoice3` says what every key does.
pipeline: cosyvoice3
model: FunAudioLLM/Fun-CosyVoice3-0.5B-2512
dtype: bfloat16

async_chunk: true
scheduling: deadline
chunking: adaptive
first_audio_budget_s: 0.75

connectors:
  talker_to_code2wav:
    name: SharedMemoryConnector
    extra:
      # A frame is 40 ms. The flow works in blocks of 25, and the first ends `first_block_frames` in.
      initial_codec_chunk_frames: 15
      codec_chunk_frames: 25
      codec_left_context_frames: 25

stages:
  - stage_id: 0
    devices: "0"
    # 1 GB of weights, and 12 KB for each token of each segment. The share is what a 24 GB card needs; on a
    # larger one, the cap on the cache leaves most of it free.
    gpu_memory_utilization: 0.1
    kv_cache_memory_bytes: 2147483648
    max_num_seqs: auto
    enforce_eager: false
    default_sampling_params:
      max_tokens: 2048
      top_k: 25
      top_p: 0.8
    output_connectors:
      to_stage_1: talker_to_code2wav

  - stage_id: 1
    devices: "0"
    # Taken at start-up. The flow's cache, 93 MB for each second of each sentence in progress, is what limits
    # the number of segments.
    gpu_memory_utilization: 0.88
    max_num_seqs: auto
    enforce_eager: false
    hf_overrides:
      first_block_frames: 15
      # 50 would cap a segment's cache at 4 s, at some cost in fidelity to the model.
      flow_window_frames: 0
    input_connectors:
      from_stage_0: talker_to_code2wav
