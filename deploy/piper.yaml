# Piper on a CPU: the default profile. It needs no tuning: chunk sizes and admission follow what each
# replica measures of itself. `legato check piper` says what every key does.
pipeline: piper
# Any voice of rhasspy/piper-voices by name, or the path of a voice's .onnx file or folder.
model: en_US-ljspeech-medium

async_chunk: true
scheduling: deadline
chunking: adaptive
first_audio_budget_s: 0.75

connectors:
  talker_to_code2wav:
    name: SharedMemoryConnector
    extra:
      # A frame is 11.6 ms of audio.
      initial_codec_chunk_frames: 9
      codec_chunk_frames: 36
      codec_left_context_frames: 22

stages:
  - stage_id: 0
    num_replicas: 1
    max_num_seqs: 8
    output_connectors:
      to_stage_1: talker_to_code2wav

  - stage_id: 1
    num_replicas: 1
    max_num_seqs: 8
    input_connectors:
      from_stage_0: talker_to_code2wav
