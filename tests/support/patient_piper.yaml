base_config: piper
first_audio_budget_s: 120
