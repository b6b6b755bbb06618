"""One segment in the talker: phonemes and durations for all of it, and then frames a block at a time.

A frame is a latent and, in one more channel, the gain that its audio is to have.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legato.contract.frames import Frames
from legato.contract.talker import Finish, Spoken, TalkRequest, TextTiming
from legato.cpu.cores import Cores
from legato.cpu.layers import Floats
from legato.models.piper.networks import Alignment, Delivery, Latents, Networks
from legato.models.piper.vocoder import BLOCK_FRAMES

_ENCODING_SLICE = 2400  # ids times layers in one step: a long sentence
_SILENT_FRAMES = 18


@dataclass(frozen=True, eq=False)
class PiperPrompt:
    """A request that has been checked and phonemised, with its speaker's gain."""

    request: TalkRequest
    delivery: Delivery
    gain: float


class TalkerSlot:
    """The talker's state for one segment. Each step does a bounded part of its work."""

    def __init__(self, networks: Networks, lookahead: int, cores: Cores, prompt: PiperPrompt) -> None:
        """`lookahead` is the vocoder's, in frames."""
        self._networks, self._lookahead, self._cores, self._prompt = networks, lookahead, cores, prompt
        self._sent = 0 if prompt.request.resume is None else len(prompt.request.resume)
        self._preparing = self._prepare() if prompt.delivery.passages else iter(())
        self._latents: Latents | None = None
        self._sources: NDArray[np.intp] = np.arange(_SILENT_FRAMES)
        """For each frame, which of the model's latents it is."""
        self._timings: tuple[TextTiming, ...] = ()  # not yet sent

    def speak(self, wanted: int) -> Spoken:
        """One step: a slice of the encoding or, once that is done, at most one block of the flow."""
        spent, starting = 0, self._latents is None
        for cost in self._preparing:
            if (spent := spent + cost) >= _ENCODING_SLICE:
                return Spoken(Frames.of_latents(self._frames(self._sources[:0])))

        total, cap = len(self._sources), self._prompt.request.max_frames
        end = total if cap is None else min(total, cap)
        sources = self._sources[self._sent : min(self._sent + wanted, end)]
        if self._latents and len(sources):
            if not starting and sources[-1] >= self._latents.made:
                self._latents.advance()
            sources = sources[sources < self._latents.made]
        self._sent += len(sources)
        finish = Finish.STOPPED if end == total else Finish.CAPPED
        timings, self._timings = self._timings, ()
        return Spoken(
            Frames.of_latents(self._frames(sources)), finish if self._sent >= end else None, timings
        )

    def _frames(self, sources: NDArray[np.intp]) -> Floats:
        """With nothing to say the model would mumble, so those frames have no gain."""
        frames = np.zeros((len(sources), self._networks.flow.channels + 1), np.float32)
        if self._latents and len(sources):
            frames[:, :-1], frames[:, -1] = self._latents.pick(sources), self._prompt.gain
        return frames

    def _prepare(self) -> Iterator[int]:
        """All that comes before the first frame. It yields costs as `Networks.align` does."""
        delivery = self._prompt.delivery
        alignment = yield from self._networks.align(delivery, self._cores)
        # Shorter durations would leave short sounds with no frame, and make the flow slur the rest.
        # So fast speech is made at the usual pace, and the vocoder gets only some of its latents.
        stride = max(1.0, self._prompt.request.speed)
        first_chunk = math.ceil((BLOCK_FRAMES + self._lookahead) * stride)
        count = math.ceil(alignment.frames / stride)
        self._sources = np.minimum(np.arange(count) * stride, alignment.frames - 1).astype(np.intp)
        start = self._sources[min(self._sent, count - 1)]
        self._latents = Latents(self._networks, delivery, alignment, self._cores, start, first_chunk)
        self._timings = tuple(self._word_timings(alignment))

    def _word_timings(self, alignment: Alignment) -> Iterator[TextTiming]:
        starts = [0, *np.searchsorted(self._sources, alignment.ends).tolist()]  # of each id, and then the end
        for passage in self._prompt.delivery.passages:
            for word in passage.words:
                first, last = starts[word.phonemes.start], starts[word.phonemes.stop]
                yield TextTiming(word.text.start, word.text.stop, first, last)
            starts = starts[len(passage.ids) :]
