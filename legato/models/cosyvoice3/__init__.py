"""CosyVoice3: a Qwen2 talker, then a flow-matching transformer and the HiFT vocoder."""

from legato.contract.pipeline import Lookalike, Option, Pipeline

PIPELINE = Pipeline(
    name="cosyvoice3",
    default_model="FunAudioLLM/Fun-CosyVoice3-0.5B-2512",
    revisions={"FunAudioLLM/Fun-CosyVoice3-0.5B-2512": "29e01c4e8d000f4bcd70751be16fa94bf3d85a18"},
    files=(
        "llm*.pt",
        "flow.pt",
        "hift.pt",
        "speech_tokenizer_v3.onnx",
        "campplus.onnx",
        "CosyVoice-BlankEN/config.json",
        "CosyVoice-BlankEN/tokenizer_config.json",
        "CosyVoice-BlankEN/vocab.json",
        "CosyVoice-BlankEN/merges.txt",
    ),
    lookalikes=(
        Lookalike("CosyVoice2", r"cosyvoice-?2\b"),
        Lookalike("the first CosyVoice", r"cosyvoice-300m\b"),
    ),
    licence="Apache-2.0",
    download_bytes={"FunAudioLLM/Fun-CosyVoice3-0.5B-2512": 4_440_000_000},
    talker="legato.models.cosyvoice3.talker:load",
    decoder="legato.models.cosyvoice3.decoder:load",
    reading="legato.models.cosyvoice3.reading:describe",
    initial_chunk_frames=15,
    chunk_frames=25,
    left_context_frames=25,
    random_checkpoint="legato.synthetic.cosyvoice3:write",
    engines=("native", "vllm"),
    model_hints=("cosyvoice",),
    options={
        "rl_talker": Option(bool, "loads llm.rl.pt, the talker tuned by reinforcement learning, not llm.pt"),
        "first_block_frames": Option(
            int,
            "trims the head of the flow's voice prompt so that the first block ends this many frames in "
            "(default 15, at most 25; 0 keeps the whole prompt)",
            minimum=0,
        ),
        "flow_window_frames": Option(
            int,
            "the flow attends to the voice prompt and this many earlier frames, rounded up to blocks of 25: "
            "bounds memory and changes the audio (default 0: the whole segment)",
            minimum=0,
        ),
    },
    sampling_keys=("max_tokens", "temperature", "top_k", "top_p"),
)
