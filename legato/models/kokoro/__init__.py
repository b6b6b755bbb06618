"""Kokoro-82M: StyleTTS 2 with an iSTFTNet decoder, on Legato's CPU kernels or, in `cuda`, on PyTorch."""

from legato.contract.pipeline import Pipeline

HUB_ID = "onnx-community/Kokoro-82M-v1.0-ONNX"
GRAPH, SYMBOLS, VOICES = "onnx/model.onnx", "tokenizer.json", "voices/*.bin"
FILES = (GRAPH, SYMBOLS, VOICES)

PIPELINE = Pipeline(
    name="kokoro",
    default_model=HUB_ID,
    files=FILES,
    licence="Apache-2.0",
    download_bytes={HUB_ID: 354_000_000},
    list_voices="legato.models.kokoro.voices:list_voices",
    talker="legato.models.kokoro.talker:load",
    decoder="legato.models.kokoro.decoder:load",
    reading="legato.models.kokoro.reading:describe",
    random_checkpoint="legato.synthetic.kokoro:write",
    # These have no effect: the decoder can do nothing with part of a segment, so each is one chunk.
    initial_chunk_frames=4096,
    chunk_frames=4096,
    left_context_frames=0,
    prefers_cpu=True,
    model_hints=("kokoro",),
)
