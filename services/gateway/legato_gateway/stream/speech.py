"""One request, from its first text to its one ending."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import cast

from legato.errors import InvalidRequestError, LegatoError, NotFoundError, OverloadedError, SynthesisError
from legato.streaming.admission import LONGEST_QUEUE_S
from legato.text import Segmenter
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.change import Change
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.lease import Lease
from legato_gateway.request import Event, Finished, Flushed, Outcome, RefusedError, Split
from legato_gateway.stream.decoding import Decoding
from legato_gateway.stream.talking import Talking
from legato_gateway.stream.utterance import Segment, Utterance
from legato_gateway.voices.resolver import ResolvedVoice, Voices

logger = logging.getLogger(__name__)
text_logger = logging.getLogger("legato_gateway_text")
"""Silent unless the operator asks for users' text in the log."""


class Speech:
    """Text goes in through plain methods, and events come out by iteration."""

    def __init__(
        self, utterance: Utterance, fleet: Fleet, voices: Voices, file_turn: AbstractAsyncContextManager[None]
    ) -> None:
        self.request_id, self.seed = utterance.request_id, utterance.seed
        self.sample_rate = utterance.model.spec.sample_rate
        self._utterance, self._fleet, self._voices = utterance, fleet, voices
        self._turn = file_turn if utterance.options.whole_file else nullcontext()
        self._asked_at = time.monotonic()
        self._decoding: Decoding | None = None
        self._ended = False
        self.task = asyncio.create_task(self._run())
        """Done once the stream holds nothing on any stage."""

    def push(self, text: str) -> None:
        text_logger.info("request %s says %r", self.request_id, text)
        try:
            self._utterance.script.push(text)
        except LegatoError as error:
            self.stop(error)
            raise

    def flush(self) -> None:
        self._utterance.script.flush()

    def end(self) -> None:
        self._utterance.script.end()

    def cancel(self) -> None:
        self.stop(Finished(Outcome.CANCELLED))

    def stop(self, ending: Finished | LegatoError) -> None:
        self._record(ending)
        self._utterance.output.stop(ending)
        self.task.cancel()

    async def __aiter__(self) -> AsyncIterator[Event]:
        while True:
            yield (event := await self._utterance.output.get())
            if isinstance(event, Finished):
                return

    async def _run(self) -> None:
        try:
            await self._speak()
        except* LegatoError as group:
            self.stop(cast(LegatoError, group.exceptions[0]))
        except* Exception:
            logger.exception("request %s failed", self.request_id)
            self.stop(SynthesisError(f"the gateway failed; its log has request {self.request_id}"))
        else:
            finished = Finished(Outcome.CAPPED if self._utterance.capped else Outcome.COMPLETE)
            self._utterance.output.put(finished)
            self._record(finished)

    async def _speak(self) -> None:
        utterance = self._utterance
        voice = await self._voices.resolve(utterance.options, utterance.model.capabilities)
        utterance.script.segmenter = self._segmenter(voice)
        while isinstance(text := await utterance.script.next(), Flushed):
            utterance.output.put(text)
        if text is None:
            return
        self._asked_at, utterance.script.waited_s = utterance.script.pushed_at, 0.0
        first = utterance.add_segment(text)
        opening = partial(self._opening, voice, first)
        timeout_s = utterance.plan.limits.failover_timeout_s
        talker = Lease(self._fleet, self._fleet.talkers, opening, voice.talker, timeout_s)
        decoder = Lease(self._fleet, self._fleet.code2wavs, opening, voice.decoder, timeout_s)
        try:
            async with self._turn:
                await self._admit(talker, decoder)
                metrics.QUEUE.observe(time.monotonic() - self._asked_at)
                change = Change()
                talking = Talking(utterance, talker, decoder, change)
                self._decoding = Decoding(utterance, talker, decoder, talking, change)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(talking.run(first))
                    tasks.create_task(self._decoding.run())
        finally:
            talker.close()
            decoder.close()

    def _segmenter(self, voice: ResolvedVoice) -> Segmenter:
        options, model = self._utterance.options, self._utterance.model.capabilities
        would_change_voice = model.invents_voice and not (voice.name or voice.key)
        split = Split.NONE if options.split is Split.AUTO and would_change_voice else options.split
        return Segmenter(model.max_segment_chars, split.value, options.normalize, model.language, model.tags)

    @property
    def _budget_s(self) -> float:
        asked = self._utterance.options.first_audio_budget_s
        return self._utterance.plan.first_audio_budget_s if asked is None else asked

    async def _admit(self, *leases: Lease) -> None:
        """Both stages must agree before either works. A generous budget is spent here, asking again."""
        give_up_at = time.monotonic() + self._budget_s - LONGEST_QUEUE_S
        while True:
            answers = await asyncio.gather(*(lease.admit() for lease in leases), return_exceptions=True)
            errors = {
                lease: answer for lease, answer in zip(leases, answers, strict=True) if answer is not None
            }
            if not errors:
                return
            for lease in leases:
                lease.close()
            # On a shared device both stages refuse together; the one that uses more of it is the cause.
            error = errors[max(errors, key=lambda lease: lease.report().batched_cost)]
            if not isinstance(error, OverloadedError) or time.monotonic() >= give_up_at:
                raise error
            await asyncio.sleep(min(error.retry_after_s or 0.0, give_up_at - time.monotonic()))

    def _opening(self, voice: ResolvedVoice, first: Segment) -> pb.Open:
        utterance = self._utterance
        return pb.Open(
            request_id=self.request_id,
            pace=utterance.decoder_pace(),
            voice_name=voice.name,
            voice_key=voice.key,
            whole_file=utterance.options.whole_file,
            first_audio_budget_s=self._budget_s,
            first_segment_s=first.expected_s,
            playback_rate=utterance.stretch,
        )

    def _record(self, ending: Finished | LegatoError) -> None:
        if self._ended:
            return
        self._ended = True
        utterance, output, now = self._utterance, self._utterance.output, time.monotonic()
        outcome = count_request(ending)
        if outcome in ("complete", "capped"):
            busy_s = now - self._asked_at - output.waited_s - utterance.script.waited_s
            if output.total_s:
                metrics.REAL_TIME_FACTOR.observe(max(0.0, busy_s) / output.total_s)
        elif self._decoding is not None:
            output.playout.observe(now)  # whoever gave up during a gap heard it
            self._decoding.note_gap()
        first_audio_s = None if output.started_at is None else output.started_at - self._asked_at
        if first_audio_s is not None and not utterance.options.whole_file:
            metrics.FIRST_AUDIO.observe(first_audio_s)
            metrics.UNDERRUN.observe(output.playout.underrun_s)
            metrics.PLAYBACKS.labels(str(output.playout.continuous and outcome != "error").lower()).inc()
        logger.log(
            logging.WARNING if outcome == "error" else logging.INFO,
            "request %s %s: audio %.2f s, first audio %s, underrun %.3f s%s",
            self.request_id,
            outcome,
            output.total_s,
            "none" if first_audio_s is None else f"{first_audio_s:.3f} s",
            output.playout.underrun_s,
            f" ({ending})" if isinstance(ending, LegatoError) else "",
        )


def count_request(ending: Finished | LegatoError) -> str:
    """Count a request by how it ended, and return that outcome."""
    if isinstance(ending, Finished):
        outcome = ending.outcome.value
    elif isinstance(ending, OverloadedError):
        outcome = "refused"
        metrics.REFUSALS.labels(ending.reason if isinstance(ending, RefusedError) else "memory").inc()
    else:
        outcome = "invalid" if isinstance(ending, InvalidRequestError | NotFoundError) else "error"
    metrics.REQUESTS.labels(outcome).inc()
    return outcome
