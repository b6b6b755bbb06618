"""CosyVoice3's code2wav: tokens to mel a block at a time, then mel to samples."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import FrameSpec
from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.errors import (
    ConfigurationError,
    InvalidRequestError,
    LegatoError,
    OverloadedError,
)
from legato.models.cosyvoice3.flow import Flow
from legato.models.cosyvoice3.flow_cache import FlowCache
from legato.models.cosyvoice3.flow_runner import MOST_PAGES_CAPTURED, FlowRunner, gathers_pages
from legato.models.cosyvoice3.flow_scheduler import FlowScheduler
from legato.models.cosyvoice3.flow_segment import FlowSegment
from legato.models.cosyvoice3.geometry import (
    BLOCK_TOKENS,
    FRAMES_PER_TOKEN,
    SAMPLE_RATE,
    SAMPLES_PER_FRAME,
    SPEECH_TOKENS,
    TOKENS_AHEAD,
)
from legato.models.cosyvoice3.hift import Hift
from legato.models.cosyvoice3.hift_runner import HiftRunner, HiftSegment
from legato.models.cosyvoice3.loading import FLOW_FILE, HIFT_FILE, load_flow, load_hift
from legato.models.cosyvoice3.silence import SilenceFilter
from legato.nn.checkpoint import find_checkpoint
from legato.nn.decoder_steps import size_steps
from legato.nn.device import GIB, Placement, place
from legato.nn.kernels.choice import choose_kernels
from legato.nn.precision import wants_tf32
from legato.nn.weights import Weights

logger = logging.getLogger(__name__)

DEFAULT_FIRST_BLOCK_TOKENS = 15

_FEWEST_PAGES = 4
_USUAL_PAGES = 9  # seen halfway through a sentence of 8 s, in a voice of 5 s


@dataclass(frozen=True, eq=False)
class Slot:
    flow: FlowSegment
    hift: HiftSegment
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
        first_block_tokens = settings.options.get("first_block_frames", DEFAULT_FIRST_BLOCK_TOKENS)
        if not 0 <= first_block_tokens <= BLOCK_TOKENS:
            raise ConfigurationError(f"first_block_frames must lie between 0 and {BLOCK_TOKENS}")
        window = math.ceil(settings.options.get("flow_window_frames", 0) / BLOCK_TOKENS)
        if placement.dtype == torch.float16:
            logger.warning(
                "CosyVoice3's flow is reported to overflow in float16: give code2wav bfloat16 or float32"
            )
        choose_kernels(settings.kernels, placement.device, placement.dtype, flow)
        choose_kernels(settings.kernels, placement.device, torch.float32, hift)
        graphs, in_tf32 = not settings.enforce_eager, wants_tf32(settings, placement)

        def trial_step(rows: int) -> Callable[[], None]:
            cache = FlowCache(flow.config.page, 1, placement.device, placement.dtype)
            solver = FlowRunner(flow, cache, rows, graphs)
            vocoder = HiftRunner(hift, 0, rows, graphs, in_tf32)

            def step() -> None:
                solver.rehearse(rows, _USUAL_PAGES)
                vocoder.rehearse(rows)

            return step

        self._page_bytes = flow.config.page.nbytes(placement.dtype)
        step = size_steps(
            trial_step,
            settings,
            placement.device,
            free_bytes=placement.state_bytes(flow, hift),
            row_bytes=_USUAL_PAGES * self._page_bytes,
        )
        self.max_rows = step.rows
        reserve = step.working_bytes + _unmeasured_bytes(flow, hift, placement, step.rows)
        pages = placement.state_bytes(flow, hift, reserve=reserve) // self._page_bytes
        self._scheduler = FlowScheduler(pages, step.rows, first_block_tokens, window)
        self._flow = FlowRunner(flow, self._allocate(flow, placement, pages), step.rows, graphs)
        self._hift = HiftRunner(hift, pages, step.rows, graphs, in_tf32)
        self._flow.capture()
        self._hift.capture()

    def open(self, request: DecodeRequest) -> Slot:
        flow = self._scheduler.open(request)
        try:
            return Slot(flow, self._hift.open())
        except OverloadedError:
            self._scheduler.close(flow)
            raise

    def wanted(self, slot: Slot) -> int:
        return slot.flow.missing

    def decode(self, work: Sequence[Feed[Slot]]) -> list[Decoded | LegatoError]:
        results: dict[Slot, Decoded | LegatoError] = {}
        for feed in work:
            try:
                tokens = feed.slot.silence(feed.frames.tokens[:, 0].tolist())
                self._scheduler.feed(feed.slot.flow, tokens, feed.last)
            except InvalidRequestError as error:
                results[feed.slot] = error
        slots = {feed.slot.flow: feed.slot for feed in work if feed.slot not in results}

        for rows in self._scheduler.plan(list(slots)):
            for row, mel in zip(rows, self._flow([row.block for row in rows]), strict=True):
                slots[row.segment].hift.feed(mel)
        for slot in slots.values():
            slot.hift.ended = slot.flow.solved
        audio = self._hift([slot.hift for slot in slots.values()])
        for slot, samples in zip(slots.values(), audio, strict=True):
            results[slot] = Decoded(samples, finished=slot.flow.solved)
        return [results[feed.slot] for feed in work]

    def close(self, slot: Slot) -> None:
        self._scheduler.close(slot.flow)
        self._hift.close(slot.hift)

    def memory(self) -> MemoryUse:
        scheduler = self._scheduler
        return MemoryUse(scheduler.pages_used * self._page_bytes, scheduler.pages * self._page_bytes)

    def _allocate(self, flow: Flow, placement: Placement, pages: int) -> FlowCache:
        if pages < _FEWEST_PAGES:
            raise ConfigurationError(
                f"code2wav needs at least {_FEWEST_PAGES * self._page_bytes / GIB:.2f} GiB for its cache: "
                "raise gpu_memory_utilization or kv_cache_memory_bytes"
            )
        try:
            return FlowCache(flow.config.page, pages, placement.device, placement.dtype)
        except torch.OutOfMemoryError as error:
            raise ConfigurationError(
                f"{placement.device} has no room for code2wav's cache of "
                f"{pages * self._page_bytes / GIB:.1f} GiB: lower gpu_memory_utilization"
            ) from error


def _unmeasured_bytes(flow: Flow, hift: Hift, placement: Placement, rows: int) -> int:
    """The vocoder's state for as many segments as there are pages, and one layer's gathered pages."""
    page = flow.config.page
    segments = placement.state_bytes(flow, hift) // page.nbytes(placement.dtype)
    gathered = rows * MOST_PAGES_CAPTURED * math.prod(page.kv[1:]) * placement.dtype.itemsize
    return segments * sum(part.nbytes for part in hift.blank_state()) + gathered * gathers_pages(flow)


def load(settings: StageSettings) -> CosyVoice3Decoder:
    placement = place(settings)
    folder = find_checkpoint(settings.model, (FLOW_FILE, HIFT_FILE))
    flow = load_flow(Weights.open(folder / FLOW_FILE), placement.device, placement.dtype)
    hift = load_hift(Weights.open(folder / HIFT_FILE), placement.device)
    return CosyVoice3Decoder(flow, hift, placement, settings)
