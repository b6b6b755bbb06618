"""The streaming core that every front door is an adapter over."""

import asyncio
import contextlib
import os
import secrets
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from legato.deploy.plan import Plan
from legato.errors import LegatoError, UnavailableError
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet, ModelInfo
from legato_gateway.options import check_options
from legato_gateway.request import RefusedError, SpeechOptions
from legato_gateway.stream.output import Output
from legato_gateway.stream.script import Script
from legato_gateway.stream.speech import Speech, count_request
from legato_gateway.stream.utterance import SpeakingRate, Utterance
from legato_gateway.voices.resolver import Voices
from legato_gateway.voices.store import StoredVoice, VoiceStore

_RETRY_AFTER_S = 1.0


def default_voices_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "legato/voices"


class Gateway:
    def __init__(self, plan: Plan, fleet: Fleet) -> None:
        self.plan = plan
        self.store = VoiceStore(plan.voices_dir or default_voices_dir(), plan.limits.max_voices)
        self._fleet = fleet
        self._voices = Voices(plan, fleet, self.store)
        self._rate = SpeakingRate()
        self._speeches: set[Speech] = set()
        self._file_turns = asyncio.Semaphore(plan.talker.settings.max_num_seqs * len(plan.talker.devices))
        self._queued_files = 0
        self._draining = False
        metrics.OPEN_STREAMS.set_function(lambda: len(self._speeches))
        metrics.QUEUED_FILES.set_function(lambda: self._queued_files)

    @property
    def unready_reason(self) -> str | None:
        return "the server is stopping" if self._draining else self._fleet.unready_reason

    @property
    def model(self) -> ModelInfo:
        if self._fleet.model is None:
            raise UnavailableError(
                self.unready_reason or "the server is starting", retry_after_s=_RETRY_AFTER_S
            )
        return self._fleet.model

    async def add_voice(self, name: str, **fields: Any) -> StoredVoice:
        return await self._voices.add(name, self.model.capabilities, **fields)

    @contextlib.asynccontextmanager
    async def open(self, options: SpeechOptions) -> AsyncIterator[Speech]:
        try:
            speech = Speech(self._utterance(options), self._fleet, self._voices, self._file_turn())
        except LegatoError as error:
            count_request(error)
            raise
        self._speeches.add(speech)
        try:
            yield speech
        finally:
            self._speeches.discard(speech)
            speech.cancel()

    async def drain(self) -> None:
        """Refuse new streams, and give the running ones a while to finish."""
        self._draining = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.plan.limits.drain_timeout_s):
                while self._speeches:  # noqa: ASYNC110 - once in a process's life
                    await asyncio.sleep(0.05)
        for speech in self._speeches:
            speech.stop(UnavailableError("the server stopped before the stream had finished"))

    def _utterance(self, options: SpeechOptions) -> Utterance:
        limits, model = self.plan.limits, self.model
        check_options(options, model.capabilities, self.plan)
        if reason := self.unready_reason:
            raise UnavailableError(reason, retry_after_s=_RETRY_AFTER_S)
        if len(self._speeches) >= limits.max_open_streams:
            message = f"the server has its limit of {limits.max_open_streams} streams open"
            raise RefusedError(message, reason="open_streams", retry_after_s=_RETRY_AFTER_S)
        seed = next(
            seed for seed in (options.seed, self.plan.default_seed, secrets.randbits(48)) if seed is not None
        )
        return Utterance(
            request_id=secrets.token_hex(8),
            seed=seed,
            options=options,
            plan=self.plan,
            model=model,
            script=Script(limits),
            output=Output(options, model.spec.sample_rate, limits.idle_timeout_s),
            rate=self._rate,
        )

    @contextlib.asynccontextmanager
    async def _file_turn(self) -> AsyncIterator[None]:
        """Whole files take turns, so that they cannot use up the memory that listeners need."""
        if self._file_turns.locked() and self._queued_files >= (limit := self.plan.limits.max_queued_files):
            message = f"the server has its limit of {limit} whole-file requests waiting"
            raise RefusedError(message, reason="file_queue", retry_after_s=_RETRY_AFTER_S)
        self._queued_files += 1
        try:
            await self._file_turns.acquire()
        finally:
            self._queued_files -= 1
        try:
            yield
        finally:
            self._file_turns.release()
