"""CosyVoice3's code2wav: tokens to mel a block at a time, then mel to samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import FrameSpec, Samples
from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.errors import ConfigurationError, LegatoError, SynthesisError
from legato.models.cosyvoice3.flow import Flow
from legato.models.cosyvoice3.flow_cache import FlowCache
from legato.models.cosyvoice3.flow_prompt import FlowPrompt
from legato.models.cosyvoice3.flow_runner import FlowRunner
from legato.models.cosyvoice3.flow_stream import Block, FlowStream
from legato.models.cosyvoice3.geometry import (
    BLOCK_TOKENS,
    FRAMES_PER_TOKEN,
    SAMPLE_RATE,
    SAMPLES_PER_FRAME,
    SPEECH_TOKENS,
    TOKENS_AHEAD,
)
from legato.models.cosyvoice3.hift import Hift
from legato.models.cosyvoice3.hift_runner import HiftRunner, HiftStream
from legato.models.cosyvoice3.loading import FLOW_FILE, HIFT_FILE, load_flow, load_hift
from legato.models.cosyvoice3.pages import PagePool
from legato.models.cosyvoice3.silence import SilenceFilter
from legato.nn.checkpoint import find_checkpoint
from legato.nn.device import GIB, Placement, place
from legato.nn.weights import Weights

DEFAULT_FIRST_BLOCK_TOKENS = 15

_FEWEST_PAGES = 4


@dataclass(frozen=True, eq=False)
class Slot:
    flow: FlowStream
    hift: HiftStream
    silence: SilenceFilter = field(default_factory=SilenceFilter)


class CosyVoice3Decoder(Decoder[Slot]):
    spec = FrameSpec(
        token_width=1,
        latent_width=0,
        sample_rate=SAMPLE_RATE,
        samples_per_frame=FRAMES_PER_TOKEN * SAMPLES_PER_FRAME,
        lookahead=TOKENS_AHEAD,
        reach=None,  # even with a window, the vocoder's phase sums the whole segment
        alignment=BLOCK_TOKENS,
        vocab_size=SPEECH_TOKENS,
    )

    def __init__(self, flow: Flow, hift: Hift, placement: Placement, settings: StageSettings) -> None:
        self._first_block_tokens = settings.options.get("first_block_frames", DEFAULT_FIRST_BLOCK_TOKENS)
        if not 0 <= self._first_block_tokens <= BLOCK_TOKENS:
            raise ConfigurationError(f"first_block_frames must lie between 0 and {BLOCK_TOKENS}")
        self._window = math.ceil(settings.options.get("flow_window_frames", 0) / BLOCK_TOKENS)
        self._max_rows = settings.max_num_seqs

        self._page_bytes = flow.config.page.nbytes(placement.dtype)
        # One layer's gathered keys and values, or the vocoder's signals, take under a 16-bit page a row.
        working = self._max_rows * flow.config.page.nbytes(torch.float16)
        self._pool = PagePool(placement.state_bytes(flow, hift, reserve=working) // self._page_bytes)
        graphs = not settings.enforce_eager
        self._flow = FlowRunner(flow, self._allocate(flow, placement), self._max_rows, graphs)
        self._hift = HiftRunner(hift, self._max_rows, graphs)
        self._flow.capture()
        self._hift.capture()

    def open(self, request: DecodeRequest) -> Slot:
        voice = request.voice
        prompt = self._pool.find(voice.key) or FlowPrompt.of(voice.arrays, self._first_block_tokens)
        flow = FlowStream(self._pool, voice.key, prompt, request.expected_frames, self._window)
        return Slot(flow, self._hift.open())

    def wanted(self, slot: Slot) -> int:
        return slot.flow.missing

    def decode(self, work: Sequence[Feed[Slot]]) -> list[Decoded | LegatoError]:
        slots = [feed.slot for feed in work]
        for feed in work:
            feed.slot.flow.feed(feed.slot.silence(feed.frames.tokens[:, 0].tolist()), feed.last)

        rows, failures = self._choose_blocks(slots)
        if rows:
            for (slot, _), mel in zip(rows, self._flow([block for _, block in rows]), strict=True):
                slot.hift.feed(mel)
        for slot in slots:
            slot.flow.recycle()
            slot.hift.ended = slot.flow.solved
        audio = self._hift([slot.hift for slot in slots])
        return [
            failures.get(slot) or _result(slot, samples) for slot, samples in zip(slots, audio, strict=True)
        ]

    def close(self, slot: Slot) -> None:
        slot.flow.close()

    def memory(self) -> MemoryUse:
        pool = self._pool
        return MemoryUse((pool.size - pool.available) * self._page_bytes, pool.size * self._page_bytes)

    def _choose_blocks(self, slots: list[Slot]) -> tuple[list[tuple[Slot, Block]], dict[Slot, LegatoError]]:
        """A block for each slot that has one, then more for those with a backlog, while rows are left."""
        rows: list[tuple[Slot, Block]] = []
        failures: dict[Slot, LegatoError] = {}
        while slots:
            with_backlog = []
            for slot in slots:
                if len(rows) == self._max_rows or not slot.flow.ready:
                    continue
                try:
                    block = slot.flow.next_block()
                except LegatoError as error:
                    failures[slot] = error
                    continue
                rows.append((slot, block))
                starts_audio = block.audible and not slot.hift.total  # someone is waiting for just this
                if slot.flow.has_page and not starts_audio:
                    with_backlog.append(slot)
            slots = with_backlog
        return rows, failures

    def _allocate(self, flow: Flow, placement: Placement) -> FlowCache:
        if self._pool.size < _FEWEST_PAGES:
            raise ConfigurationError(
                f"code2wav needs at least {_FEWEST_PAGES * self._page_bytes / GIB:.2f} GiB for its cache: "
                "raise gpu_memory_utilization or kv_cache_memory_bytes"
            )
        try:
            return FlowCache(flow.config.page, self._pool.size, placement.device, placement.dtype)
        except torch.OutOfMemoryError as error:
            raise ConfigurationError(
                f"{placement.device} has no room for code2wav's cache of "
                f"{self._pool.size * self._page_bytes / GIB:.1f} GiB: lower gpu_memory_utilization"
            ) from error


def _result(slot: Slot, samples: Samples) -> Decoded | LegatoError:
    if not np.isfinite(samples).all():
        return SynthesisError("code2wav made samples that are not finite; try a wider dtype")
    return Decoded(samples, finished=slot.flow.solved)


def load(settings: StageSettings) -> CosyVoice3Decoder:
    placement = place(settings)
    folder = find_checkpoint(settings.model, (FLOW_FILE, HIFT_FILE))
    flow = load_flow(Weights.open(folder / FLOW_FILE), placement.device, placement.dtype)
    hift = load_hift(Weights.open(folder / HIFT_FILE), placement.device)
    return CosyVoice3Decoder(flow, hift, placement, settings)
