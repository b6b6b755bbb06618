"""IndexTTS2: a GPT-2 talker with emotion control, a flow-matching DiT and BigVGAN."""

from legato.contract.pipeline import Lookalike, Option, Pipeline
from legato.models.indextts2.auxiliary import AUXILIARIES, auxiliary_downloads

OPTIONS = {
    "diffusion_steps": Option(int, "Euler steps of the flow; the makers use 25, the default", minimum=1),
    "inference_cfg_rate": Option(float, "strength of the flow's guidance (default 0.7)", minimum=0),
    "s2mel_cfm_batch_size": Option(int, "most segments in one flow batch (default max_num_seqs)", minimum=1),
    "s2mel_dit_bf16": Option(bool, "on a GPU, runs the flow in bfloat16 if true and in float32 if false"),
    "s2mel_vocoder_bf16": Option(bool, "on a GPU, runs BigVGAN in float16 if true and in float32 if false"),
    "s2mel_dit_cuda_graph": Option(bool, "on a GPU, replays the flow's steps from CUDA graphs"),
    "s2mel_dit_cuda_graph_max_graphs": Option(
        int, "most flow shapes captured at start-up (default 96)", minimum=1
    ),
    "s2mel_vocoder_cuda_graph": Option(bool, "on a GPU, replays BigVGAN from CUDA graphs"),
    "s2mel_vocoder_capture_sizes": Option(
        list, "BigVGAN's window sizes in mel frames: each gets a CUDA graph, and the largest bounds one call"
    ),
    "s2mel_vocoder_compile_shapes": Option(
        list, "BigVGAN is replayed from CUDA graphs, and is not given to torch.compile", applied=False
    ),
    "s2mel_stream_chunk_codes": Option(
        list, "when streaming, the audio in a segment's successive chunks, in 20 ms codes; the last repeats"
    ),
    "s2mel_stream_context_codes": Option(
        int, "when streaming, how much finished speech the flow continues from, in 20 ms codes", minimum=10
    ),
    "emo_text_model": Option(bool, "requires, or skips, the 1.2 GB model that reads emotion from text"),
    **{
        part.option: Option(
            str, f"the commit, branch or tag of {part.repository}, in place of the pinned one"
        )
        for part in AUXILIARIES
    },
}

PIPELINE = Pipeline(
    name="indextts2",
    default_model="IndexTeam/IndexTTS-2",
    revisions={"IndexTeam/IndexTTS-2": "740dcaff396282ffb241903d150ac011cd4b1ede"},
    files=(
        "config.yaml",
        "gpt.pth",
        "s2mel.pth",
        "bpe.model",
        "wav2vec2bert_stats.pt",
        "feat1.pt",
        "feat2.pt",
    ),
    lookalikes=(
        Lookalike("IndexTTS-2.5", r"index[-_]?tts[-_]?v?2[._]5(?![a-z0-9])", ("*.tiktoken", "codec.pth")),
        Lookalike("an earlier IndexTTS", r"^index-tts$|index[-_]?tts[-_]?v?1[._]5(?![a-z0-9])"),
    ),
    licence="bilibili Model Use License",
    download_bytes={"IndexTeam/IndexTTS-2": 5_880_000_000},
    auxiliaries=auxiliary_downloads,
    talker="legato.models.indextts2.talker:load",
    decoder="legato.models.indextts2.decoder:load",
    reading="legato.models.indextts2.reading:describe",
    random_checkpoint="legato.synthetic.indextts2:write",
    initial_chunk_frames=25,
    chunk_frames=35,
    left_context_frames=25,
    engines=("native", "vllm"),
    model_hints=("indextts",),
    telltale_keys=("s2mel_",),
    options=OPTIONS,
    decoder_keys={"max_num_batched_tokens": "the mel frames times Euler steps of one call to the flow"},
    sampling_keys=("temperature", "top_k", "top_p", "repetition_penalty", "max_tokens"),
)
