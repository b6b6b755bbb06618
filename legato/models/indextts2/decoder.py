"""Code2wav: codes and latents to content, content to mel by the flow, and mel to audio by BigVGAN.

Whole mode solves a segment as one window, as the makers do. Streamed mode solves it in several, each
continuing from the mel before it as if that were more of the voice prompt. That mel is an approximation; the
audio is exactly the vocoder's reading of it, so nothing is faded or spliced.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legato.cache import BoundedCache
from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import Frames, FrameSpec, Samples
from legato.contract.settings import StageSettings
from legato.contract.voices import Voice
from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.indextts2 import files
from legato.models.indextts2.bigvgan import load_bigvgan
from legato.models.indextts2.config import (
    LATENT_WIDTH,
    MEL_BINS,
    MEL_HOP,
    SAMPLE_RATE,
    Config,
    VocoderConfig,
)
from legato.models.indextts2.dit import load_dit
from legato.models.indextts2.flow import Flow, Solve
from legato.models.indextts2.flow_shapes import Shape, choose_shapes
from legato.models.indextts2.regulator import ContentEncoder, load_content_encoder
from legato.models.indextts2.vocoder import Track, Vocoder
from legato.models.indextts2.windows import MEL_PER_CODE, Window, WindowPlan, mel_frames
from legato.nn import noise
from legato.nn.checkpoint import read_config
from legato.nn.decoder_steps import size_steps
from legato.nn.device import Placement, place
from legato.nn.kernels.choice import choose_kernels
from legato.nn.precision import tf32
from legato.nn.transfer import downloads, upload
from legato.nn.weights import Weights

# Each is about 1.4 times the last, which a server that runs 1.5 times faster than real time keeps up with.
_CHUNK_CODES = (25, 35, 50, 75, 110, 150)
_VOCODER_SIZES = (128, 256, 384, 512)
_FLOW_BUDGET = 8192
_FLOW_GRAPHS = 96
_USUAL_WINDOW = (640, 128)  # frames, and new ones among them, with a voice of 5 s
_VOICE_CACHE_BYTES = 128 << 20  # 40 voices of the greatest length


@dataclass(frozen=True, eq=False)
class FlowPrompt:
    mel: Tensor  # [frames, MEL_BINS]
    content: Tensor  # [frames, channels]
    style: Tensor  # [STYLE_WIDTH]


@dataclass(eq=False)
class Slot:
    seed: int
    voice: Voice
    frames: Frames
    track: Track
    ended: bool = False
    windows_done: int = 0
    solving: tuple[Window, Solve] | None = None


class IndexDecoder(Decoder[Slot]):
    def __init__(
        self, content: ContentEncoder, flow: Flow, vocoder: Vocoder, plan: WindowPlan, context_codes: int
    ) -> None:
        self._content, self._flow, self._vocoder, self._plan = content, flow, vocoder, plan
        self._context = mel_frames(context_codes)
        self._device = content.widen.weight.device
        self._prompts: BoundedCache[FlowPrompt] = BoundedCache(_VOICE_CACHE_BYTES)
        self.spec = FrameSpec(
            token_width=1,
            latent_width=LATENT_WIDTH,
            sample_rate=SAMPLE_RATE,
            samples_per_frame=MEL_PER_CODE * MEL_HOP,
            lookahead=plan.lookahead,
            reach=None,
            vocab_size=content.embedding.codebook.num_embeddings,
        )

    def open(self, request: DecodeRequest) -> Slot:
        if not request.voice.arrays:
            raise InvalidRequestError("IndexTTS2 needs reference audio or a stored voice", param="ref_audio")
        track = Track(torch.empty(0, MEL_BINS, device=self._device))
        return Slot(request.seed, request.voice, self.spec.no_frames(), track)

    def close(self, slot: Slot) -> None:
        slot.solving = None

    def wanted(self, slot: Slot) -> int:
        if slot.solving or self._vocoder.has_work(slot.track) or self._ready(slot):
            return 0
        window = self._plan.planned(slot.windows_done)
        return 1 if window is None else max(1, window.codes - len(slot.frames))

    @torch.inference_mode()
    def decode(self, work: Sequence[Feed[Slot]]) -> Sequence[Decoded]:
        for feed in work:
            if len(feed.frames):
                feed.slot.frames = Frames.join([feed.slot.frames, feed.frames])
            feed.slot.ended |= feed.last
        slots = [feed.slot for feed in work]
        with tf32(False), downloads(self._device) as download:
            # Finished mel goes first: it is needed sooner than the window after it.
            self._solve([slot for slot in slots if not self._vocoder.has_work(slot.track)])
            tracks = [slot.track for slot in slots if self._vocoder.has_work(slot.track)]
            audio = self._vocoder.advance(tracks, download)
        return [_result(slot.track, audio.get(slot.track)) for slot in slots]

    def _ready(self, slot: Slot) -> Window | None:
        return (
            None if slot.track.complete else self._plan.ready(slot.windows_done, len(slot.frames), slot.ended)
        )

    def _solve(self, slots: Sequence[Slot]) -> None:
        for slot in slots:
            if slot.ended and not len(slot.frames):
                slot.track.complete = True
            elif slot.solving is None and (window := self._ready(slot)):
                slot.solving = window, self._begin(slot, window)
        running = [(slot, *slot.solving) for slot in slots if slot.solving]
        self._flow.advance([solve for _, _, solve in running])
        for slot, window, solve in running:
            if self._flow.is_done(solve):
                slot.track.mel = torch.cat([slot.track.mel, solve.x])[: window.mel_end]
                slot.track.complete = window.last
                slot.windows_done += 1
                slot.solving = None

    def _begin(self, slot: Slot, window: Window) -> Solve:
        prompt, frames = self._prompt(slot.voice), slot.frames[: window.codes]
        done, end = len(slot.track.mel), mel_frames(window.codes)
        start = max(0, done - self._context)
        # From the segment's start, so that the regulator's norms come as near to whole mode's as they can.
        content = self._content.of_speech(
            self._tensor(frames.tokens[:, 0]), self._tensor(frames.latents), end
        )
        positions = torch.arange(done, end, device=self._device)
        return self._flow.begin(
            known=torch.cat([prompt.mel, slot.track.mel[start:]]),
            content=torch.cat([prompt.content, content[start:]]),
            style=prompt.style,
            noise=noise.normal(torch.full_like(positions, slot.seed), positions, MEL_BINS),
        )

    def _prompt(self, voice: Voice) -> FlowPrompt:
        if (prompt := self._prompts.get(voice.key)) is None:
            mel, codes, style = (self._tensor(voice.arrays[name]) for name in ("mel", "codes", "style"))
            prompt = FlowPrompt(mel, self._content.of_prompt(codes, len(mel)), style)
            if voice.key:
                self._prompts.put(voice.key, prompt, prompt.mel.nbytes + prompt.content.nbytes)
        return prompt

    def _tensor(self, array: np.ndarray) -> Tensor:
        return upload(torch.tensor(array), self._device)


def _result(track: Track, samples: Samples | None) -> Decoded:
    if samples is None:
        samples = np.empty(0, np.float32)
    return Decoded(samples, finished=track.complete and track.released == len(track.mel))


@tf32(False)  # BigVGAN does not keep 50 dB in it, and what else is in float32 is too little to matter
def load(settings: StageSettings) -> IndexDecoder:
    options, placement = settings.options, place(settings)
    chunks = _sizes(options, "s2mel_stream_chunk_codes", _CHUNK_CODES)
    vocoder_sizes = _sizes(options, "s2mel_vocoder_capture_sizes", _VOCODER_SIZES)
    main = files.find_main(settings.model, [files.CONFIG, files.S2MEL])
    config = read_config(Config, main / files.CONFIG, "IndexTTS2")
    codec_file, bigvgan_file = (part.weights_file(main, options) for part in (files.CODEC, files.BIGVGAN))

    s2mel = Weights.open(main / files.S2MEL)
    content = load_content_encoder(config, s2mel, Weights.open(codec_file), placement.device)
    dit = load_dit(
        config.s2mel,
        s2mel,
        options.get("diffusion_steps", 25),
        placement.device,
        precision(placement, options.get("s2mel_dit_bf16")),
    )
    bigvgan = load_bigvgan(
        read_config(VocoderConfig, bigvgan_file.with_name("config.json"), "BigVGAN"),
        Weights.open(bigvgan_file),
        placement.device,
        precision(placement, options.get("s2mel_vocoder_bf16")),
    )
    free_bytes = placement.state_bytes(content, dit, bigvgan)
    choose_kernels(settings.kernels, placement.device, dit.norm_table.dtype, dit)
    choose_kernels(settings.kernels, placement.device, bigvgan.conv_post.weight.dtype, bigvgan)

    # The model's own switches outrank `enforce_eager`, which vLLM-Omni's files set beside them.
    dit_graphs = options.get("s2mel_dit_cuda_graph", not settings.enforce_eager)
    vocoder_graphs = options.get("s2mel_vocoder_cuda_graph", not settings.enforce_eager)
    flow_of = partial(
        Flow,
        dit,
        guidance=options.get("inference_cfg_rate", 0.7),
        budget=settings.max_num_batched_tokens or _FLOW_BUDGET,
    )

    def trial_step(rows: int) -> Callable[[], None]:
        return partial(flow_of(max_rows=rows, graphs=()).rehearse, Shape(rows, *_USUAL_WINDOW))

    step = size_steps(trial_step, settings, placement.device, free_bytes=free_bytes, row_bytes=0)
    placement.state_bytes(content, dit, bigvgan, reserve=step.working_bytes)  # refuses too low a ceiling
    plan = WindowPlan(chunks if settings.streaming else (), bigvgan.reach)
    flow_rows = options.get("s2mel_cfm_batch_size", step.rows)
    most_graphs = options.get("s2mel_dit_cuda_graph_max_graphs", _FLOW_GRAPHS) if dit_graphs else 0
    flow = flow_of(
        max_rows=flow_rows,
        graphs=choose_shapes(most_graphs, flow_rows, plan.most_new_frames, dit.wavenet.reach),
    )
    vocoder = Vocoder(
        bigvgan, sizes=vocoder_sizes, planned=plan.vocoder_spans(), max_rows=step.rows, graphs=vocoder_graphs
    )
    decoder = IndexDecoder(content, flow, vocoder, plan, options.get("s2mel_stream_context_codes", 25))
    decoder.max_rows = step.rows
    return decoder


def precision(placement: Placement, bf16: bool | None) -> torch.dtype:
    """A part's own switch outranks the stage's dtype, on a GPU."""
    if bf16 is None or placement.device.type == "cpu":
        return placement.dtype
    return torch.bfloat16 if bf16 else torch.float32


def _sizes(options: Mapping[str, Any], key: str, default: tuple[int, ...]) -> tuple[int, ...]:
    sizes = tuple(options.get(key, default))
    if not sizes or not all(type(size) is int and size > 0 for size in sizes):
        raise ConfigurationError(f"{key} must be a list of whole numbers above 0")
    return sizes
