"""Kokoro's talker: text to durations, pitch, energy and text features."""

from abc import ABC
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from legato.contract.model import Slot
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, Talker, TalkRequest
from legato.cpu.cores import Cores, shared_cores
from legato.cpu.kernels.processor import Processor, host
from legato.cpu.program import release_spare_memory
from legato.errors import ConfigurationError, NotFoundError
from legato.models.kokoro import FILES, GRAPH, SYMBOLS
from legato.models.kokoro.frames import SPEC
from legato.models.kokoro.phonemes import MAX_TOKENS, Phonemiser
from legato.models.kokoro.predictor import Predictor
from legato.models.kokoro.reading import reading_of
from legato.models.kokoro.segment import KokoroPrompt, Segment
from legato.models.kokoro.voices import Voices, find_voices
from legato.models.kokoro.weights import read_weights
from legato.nn.checkpoint import find_checkpoint

_FASTEST = 1.3  # beyond this, ever more sounds are already down to one frame


class KokoroTalker(Talker[KokoroPrompt, Slot], ABC):
    """What a talker does on any device: the voices, and the phonemes."""

    def __init__(self, folder: Path, symbols: int) -> None:
        """`symbols` is how many the weights embed."""
        files = find_voices(folder)
        self._voices, self._phonemiser = Voices(files), Phonemiser(folder / SYMBOLS)
        if max(self._phonemiser.ids.values()) >= symbols:
            raise ConfigurationError(f"{folder / SYMBOLS} lists symbols that the model lacks")
        self.capabilities = replace(reading_of(files), native_speed=True, fastest_native_speed=_FASTEST)

    def prompt(self, request: TalkRequest) -> KokoroPrompt:
        name = request.voice.name and self.capabilities.built_in_voice(request.voice.name)
        if name is None:
            raise NotFoundError(f"Kokoro has no voice {request.voice.name[:100]!r}", param="voice")
        speaker = self._voices.speaker(name)
        most_tokens = int(MAX_TOKENS * min(1, request.speed))  # so slow speech needs no more memory
        script = self._phonemiser.script(request.text, speaker.dialect, most_tokens)
        return KokoroPrompt(request, script, [speaker.style(len(ids) - 2) for ids in script.passages])

    def close(self, slot: Slot) -> None:
        """A slot holds nothing but its arrays."""


class TalkerSlot:
    def __init__(self, predicting: Generator[None, None, Segment]) -> None:
        self._predicting = predicting
        self._segment: Segment | None = None

    def speak(self, wanted: int) -> Spoken:
        """One step: a slice of the prediction and, once that is done, frames."""
        if self._segment is None:
            try:
                next(self._predicting)
            except StopIteration as end:
                self._segment = end.value
        return self._segment.take(wanted) if self._segment else Spoken(SPEC.no_frames())


class CpuTalker(KokoroTalker[TalkerSlot]):
    """Gives each row of a step a core."""

    def __init__(self, folder: Path, cores: Cores, target: Processor) -> None:
        with read_weights(folder / GRAPH) as weights:
            self.predictor, self._cores = Predictor(weights, target), cores
        super().__init__(folder, self.predictor.symbols)
        release_spare_memory()

    def open(self, prompt: KokoroPrompt) -> TalkerSlot:
        return TalkerSlot(self._predict(prompt))

    def step(self, work: Sequence[tuple[TalkerSlot, int]]) -> list[Spoken]:
        return self._cores.map(lambda row: row[0].speak(row[1]), work)

    def _predict(self, prompt: KokoroPrompt) -> Generator[None, None, Segment]:
        predictions, speed = [], prompt.request.speed
        for ids, style in prompt.passages():
            predictions.append((yield from self.predictor.predict(ids, style, speed, self._cores)))
        return Segment(prompt, predictions)


def load(settings: StageSettings) -> KokoroTalker[Any]:
    if settings.device != "cpu":
        return resolve("legato.models.kokoro.cuda.talker:load")(settings)
    return CpuTalker(find_checkpoint(settings.model, FILES), shared_cores(), host())
