"""One segment in Kokoro's talker, from its prompt to the frames that it hands out. It runs no network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from legato.contract.frames import Frames
from legato.contract.talker import Finish, Spoken, TalkRequest, TextTiming
from legato.cpu.layers import Floats
from legato.models.kokoro.frames import SPEC, passage_frames
from legato.models.kokoro.phonemes import Script

_SILENT_FRAMES = 8
_EARLY_FRAMES = 2  # a token sounds this long before the frames that the model gives it
_LAST_SOUND_FRAMES = 6  # before a pause, any more of a word's last token is that pause


@dataclass(frozen=True, eq=False)
class KokoroPrompt:
    """A request's phonemes and styles, ready for the talker."""

    request: TalkRequest
    script: Script
    styles: Sequence[Floats]  # [256] for each passage

    def passages(self) -> list[tuple[NDArray[np.int64], Floats]]:
        """Each one's token ids, and its style."""
        return list(zip(self.script.passages, self.styles, strict=True))


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the talker's networks make of one passage."""

    durations: NDArray[np.intp]  # [tokens], in frames
    latents: Floats  # [frames, width], laid out as `frames.py` says


class Segment:
    """Holds a segment's frames, and hands them out as the stage asks for them."""

    def __init__(self, prompt: KokoroPrompt, predictions: Sequence[Prediction]) -> None:
        latents = [prediction.latents for prediction in predictions]
        silence = np.zeros((_SILENT_FRAMES, SPEC.latent_width), np.float32)  # the model would mumble
        frames, request = Frames.join(list(map(passage_frames, latents or [silence]))), prompt.request
        self._frames = frames[: request.max_frames]
        self._finish = Finish.STOPPED if len(self._frames) == len(frames) else Finish.CAPPED
        self._sent = 0 if request.resume is None else len(request.resume)
        self._timings = tuple(_word_timings(prompt, predictions))  # until they are sent

    def take(self, wanted: int) -> Spoken:
        frames = self._frames[self._sent : self._sent + wanted]
        self._sent += len(frames)
        timings, self._timings = self._timings, ()
        return Spoken(frames, self._finish if self._sent >= len(self._frames) else None, timings)


def _word_timings(prompt: KokoroPrompt, predictions: Sequence[Prediction]) -> Iterator[TextTiming]:
    edges = np.concatenate([[0], *(prediction.durations for prediction in predictions)]).cumsum()
    edges = np.maximum(edges - _EARLY_FRAMES, 0).tolist()
    longest = round(_LAST_SOUND_FRAMES / prompt.request.speed)
    for word in prompt.script.words:
        start, last, end = (
            edges[at] for at in (word.phonemes.start, word.phonemes.stop - 1, word.phonemes.stop)
        )
        yield TextTiming(word.text.start, word.text.stop, start, min(end, last + longest))
