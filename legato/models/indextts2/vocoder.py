"""Runs BigVGAN over a growing mel in windows, with the samples that one pass over all of it would give.

A window holds the vocoder's whole reach on each side of what it releases, or ends where the segment does.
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
from legato.nn.ladders import rung
from legato.nn.transfer import Download


@dataclass(eq=False)
class Track:
    """One segment's finished mel, and how much of it has been heard."""

    mel: Tensor  # [frames, MEL_BINS]
    complete: bool = False
    released: int = 0


class Vocoder:
    """Turns finished mel into audio, in batches of windows."""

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
        self._sizes = sorted(size for size in {*sizes, *planned} if size <= self._limit)
        if self._graphed.enabled:
            for size in reversed(self._sizes):  # largest first, so the rest fit in its memory
                for rows in range(1, min(max_rows, self._limit // size) + 1):
                    self._graphed(torch.zeros(rows, size, MEL_BINS), torch.full((rows,), size))

    def has_work(self, track: Track) -> bool:
        return track.released < len(track.mel) - (0 if track.complete else self.reach)

    def advance(self, tracks: Sequence[Track], download: Download) -> dict[Track, Samples]:
        """Vocode the next window of as many tracks, in order, as make about one pass."""
        by_size: defaultdict[int, list[Track]] = defaultdict(list)
        room = self._limit
        for track in tracks:
            frames = len(self._window(track))
            size = rung(self._sizes, frames) if self._graphed.enabled else frames
            if size <= room:
                by_size[size].append(track)
                room -= size
        samples: dict[Track, Samples] = {}
        for size, alike in by_size.items():
            for first in range(0, len(alike), self._max_rows):
                samples |= self._run(alike[first : first + self._max_rows], size, download)
        return samples

    def _window(self, track: Track) -> range:
        start = max(0, track.released - self.reach)
        return range(start, min(len(track.mel), start + self._limit))

    def _run(self, tracks: Sequence[Track], size: int, download: Download) -> dict[Track, Samples]:
        windows = [self._window(track) for track in tracks]
        mel = tracks[0].mel.new_zeros(len(tracks), size, MEL_BINS)
        for row, track, window in zip(mel, tracks, windows, strict=True):
            row[: len(window)] = track.mel[window.start : window.stop]
        padded = [torch.tensor([len(window) for window in windows])] if self._graphed.enabled else []
        samples = {}
        for track, window, audio in zip(tracks, windows, download(self._graphed(mel, *padded)), strict=True):
            at_end = track.complete and window.stop == len(track.mel)
            stop = window.stop if at_end else window.stop - self.reach
            samples[track] = audio[
                (track.released - window.start) * MEL_HOP : (stop - window.start) * MEL_HOP
            ]
            track.released = stop
        return samples
