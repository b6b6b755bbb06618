# IndexTTS2 on one GPU, streamed inside each sentence. Streaming approximates the model's own output:
# indextts2_whole.yaml is exact, and `legato verify indextts2` compares the two.
# One required part, the MaskGCT codec, is reported to be for non-commercial use only.
pipeline: indextts2
model: IndexTeam/IndexTTS-2

async_chunk: true

stages:
  - stage_id: 0
    devices: "0"
    max_num_seqs: auto
    # Taken at start-up, as far as the cache's cap (24 GiB, at 123 KB for each position) needs it.
    gpu_memory_utilization: 0.6
    kv_cache_memory_bytes: 25769803776
    default_sampling_params:
      temperature: 0.8
      top_k: 30
      top_p: 0.8
      repetition_penalty: 10.0
      max_tokens: 1500

  - stage_id: 1
    devices: "0"
    max_num_seqs: auto
    gpu_memory_utilization: 0.3
    hf_overrides:
      # vLLM-Omni's choice. The makers use 25.
      diffusion_steps: 12
      # In 20 ms codes. The chunks do not adapt to load, because the audio depends on where they end.
      s2mel_stream_chunk_codes: [25, 35, 50, 75, 110, 150]
      s2mel_stream_context_codes: 25
