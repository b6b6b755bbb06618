"""Ming-omni-tts: a dense or MoE language model and a flow head make patches of latents for a VAE."""

from dataclasses import replace

from legato.contract.pipeline import Option, Pipeline

DENSE = Pipeline(
    name="ming_tts",
    default_model="inclusionAI/Ming-omni-tts-0.5B",
    revisions={"inclusionAI/Ming-omni-tts-0.5B": "9154772e7fbc585907b6237e3190790676f28975"},
    files=("config.json", "tokenizer.json", "campplus.onnx", "*.safetensors"),
    licence="Apache-2.0",
    download_bytes={
        "inclusionAI/Ming-omni-tts-0.5B": 3_270_000_000,
        "inclusionAI/Ming-omni-tts-16.8B-A3B": 36_000_000_000,
    },
    talker="legato.models.ming.talker:load",
    decoder="legato.models.ming.decoder:load",
    reading="legato.models.ming.reading:describe",
    random_checkpoint="legato.synthetic.ming:write_dense",
    initial_chunk_frames=1,
    chunk_frames=2,
    left_context_frames=0,
    engines=("native", "vllm"),
    model_hints=("ming-omni-tts-0.5b",),
    options={
        "max_decode_steps": Option(
            int, "the most patches in one segment; the makers use 200, and 400 for music", minimum=1
        ),
        "vae_encoder_layers": Option(
            int,
            "layers of the VAE's encoder that a reference clip passes; the makers' code runs 4",
            minimum=1,
        ),
    },
    sampling_keys=("max_tokens",),
)
MOE = replace(
    DENSE,
    name="ming_tts_moe",
    default_model="inclusionAI/Ming-omni-tts-16.8B-A3B",
    random_checkpoint="legato.synthetic.ming:write_moe",
    model_hints=("ming-omni-tts-16.8b",),
)
