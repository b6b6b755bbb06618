# IndexTTS2 on one GPU, a sentence at a time, with code2wav set as the makers set it. A sentence is heard
# only once all of it has been decoded; indextts2.yaml starts sooner.
# One required part, the MaskGCT codec, is reported to be for non-commercial use only.
pipeline: indextts2
model: IndexTeam/IndexTTS-2

async_chunk: false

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
      diffusion_steps: 25
      s2mel_dit_bf16: false
      s2mel_vocoder_bf16: false
