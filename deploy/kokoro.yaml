# Kokoro-82M on a CPU. It needs no tuning: admission follows what each replica measures of itself.
# `legato check kokoro` says what every key does.
pipeline: kokoro
# A hub id, or a folder that holds onnx/model.onnx, tokenizer.json and voices/*.bin.
model: onnx-community/Kokoro-82M-v1.0-ONNX

# The decoder normalises over a whole segment, so each goes to it in one piece.
async_chunk: false
scheduling: deadline
first_audio_budget_s: 0.75

stages:
  - stage_id: 0
    num_replicas: 1
    max_num_seqs: 8

  - stage_id: 1
    num_replicas: 1
    max_num_seqs: 8
