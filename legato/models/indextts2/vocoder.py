"""Runs BigVGAN over a growing mel in windows, with the samples that one pass over all of it would give.

A window holds the vocoder's whole reach on each side of what it releases, or ends where the segment does. It
is never padded, which would change the edges: to fit a graph it takes in more of the mel on its left.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from legato.contract.frames import Samples
from legato.errors import ConfigurationError
from legato.models.indextts2.bigvgan import BigVgan
from legato.models.indextts2.config import MEL_BINS, MEL_HOP
from legato.nn.graphs import Graphed


@dataclass(eq=False)
class Track:
    """One segment's finished mel, and how much of it has been heard."""

    mel: Tensor  # [frames, MEL_BINS]
    complete: bool = False
    released: int = 0


class Vocoder:
    def __init__(
        self, model: BigVgan, *, sizes: Collection[int], planned: Collection[int], max_rows: int, graphs: bool
    ) -> None:
        """The largest of `sizes` bounds the frames of one pass. `planned` are other sizes known to recur."""
        self.reach = model.reach
        self._model, self._max_rows, self._limit = model, max_rows, max(sizes)
        if self._limit <= 2 * self.reach:
            raise ConfigurationError(
                f"s2mel_vocoder_capture_sizes needs a size above {2 * self.reach}, twice the vocoder's reach"
            )
        self._graphed = Graphed(model.forward, model.conv_pre.weight.device, enabled=graphs)
        wanted = sorted({*sizes, *planned}, reverse=True)  # largest first, so the rest fit in its memory
        self._sizes = [size for size in wanted if size <= self._limit and self._graphed.enabled]
        for size in self._sizes:
            for rows in range(1, self._rows(size) + 1):
                self._graphed(torch.zeros(rows, size, MEL_BINS))

    def has_work(self, track: Track) -> bool:
        return track.released < len(track.mel) - (0 if track.complete else self.reach)

    def advance(self, tracks: Sequence[Track]) -> dict[Track, Samples]:
        """Vocode the next window of as many tracks, in order, as make about one pass."""
        by_size: defaultdict[int, list[tuple[Track, int]]] = defaultdict(list)
        room = self._limit
        for track in tracks:
            start, size = self._window(track)
            if size <= room:
                by_size[size].append((track, start))
                room -= size
        samples: dict[Track, Samples] = {}
        for size, windows in by_size.items():
            for first in range(0, len(windows), self._max_rows):
                samples |= self._run(windows[first : first + self._max_rows], size)
        return samples

    def _rows(self, size: int) -> int:
        return min(self._max_rows, self._limit // size)

    def _window(self, track: Track) -> tuple[int, int]:
        start = max(0, track.released - self.reach)
        stop = min(len(track.mel), start + self._limit)
        size = min((size for size in self._sizes if stop - start <= size <= stop), default=stop - start)
        return stop - size, size

    def _run(self, windows: Sequence[tuple[Track, int]], size: int) -> dict[Track, Samples]:
        mel = torch.stack([track.mel[start : start + size] for track, start in windows])
        audio = (self._graphed if size in self._sizes else self._model)(mel).to("cpu", copy=True).numpy()
        samples = {}
        for (track, start), row in zip(windows, audio, strict=True):
            at_end = track.complete and start + size == len(track.mel)
            stop = size if at_end else size - self.reach
            samples[track] = row[(track.released - start) * MEL_HOP : stop * MEL_HOP]
            track.released = start + stop
        return samples
