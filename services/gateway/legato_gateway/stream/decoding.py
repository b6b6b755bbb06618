"""A stream's second half: frames cut into chunks for code2wav, and its audio passed on."""

import logging
import math
import time

from legato.audio.tempo import Stretcher
from legato.errors import OverloadedError, SynthesisError, UnavailableError
from legato.streaming.chunking import start_delay
from legato.streaming.costs import SLICE_S, shared_cost
from legato.streaming.playout import CONTINUOUS_UNDERRUN_S
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.change import Change
from legato_gateway.fleet.lease import Lease
from legato_gateway.request import Audio, Flushed, SegmentEnded, SegmentStarted
from legato_gateway.stream.talking import Talking
from legato_gateway.stream.utterance import Segment, Utterance

logger = logging.getLogger(__name__)

_NOTHING_TO_SAY_S = 0.2  # clients take no audio at all for a failure, and retry


class Decoding:
    def __init__(
        self, utterance: Utterance, talker: Lease, decoder: Lease, talking: Talking, change: Change
    ) -> None:
        self._utterance, self._talker, self._decoder = utterance, talker, decoder
        self._talking, self._change = talking, change
        self._spec, self._output = utterance.model.spec, utterance.output
        self._stretcher = Stretcher(self._spec.sample_rate, utterance.stretch)
        self._paced = (
            not utterance.options.whole_file and utterance.plan.code2wav.settings.scheduling != "fifo"
        )
        self._audio_at = time.monotonic()
        self._chunk_sent_at: float | None = None
        self._in_gap = self._said_slow = False

    async def run(self) -> None:
        queue, follows_speech = self._utterance.queue, False
        while queue or not self._talking.done:
            if not queue:
                self._output.start_in(0.0)
                if self._talking.awaiting_text:
                    self._output.playout.excuse()
                await self._change.wait()
                continue
            item = queue[0]
            if isinstance(item, Flushed):
                self._output.put(item)
            else:
                await self._speak(item, follows_speech)
            follows_speech = isinstance(item, Segment)
            queue.popleft()
            self._advance()

    def note_gap(self) -> None:
        """Count a gap that has opened since the last audio against the stage that it waited for most."""
        now = time.monotonic()
        in_gap = self._output.playout.slack(now) < -CONTINUOUS_UNDERRUN_S
        if in_gap and not self._in_gap and not self._utterance.options.whole_file:
            sent_at = self._chunk_sent_at or now
            metrics.GAPS.labels("code2wav" if now - sent_at > sent_at - self._audio_at else "talker").inc()
        self._in_gap = in_gap

    async def _speak(self, segment: Segment, follows_speech: bool) -> None:
        self._output.put(SegmentStarted(segment.index, segment.text))
        if not segment.text:
            self._emit(segment, self._silence(_NOTHING_TO_SAY_S))
        else:
            if follows_speech:
                gap_s = self._utterance.model.capabilities.segment_gap_s
                self._emit(segment, self._silence(gap_s / self._utterance.options.speed))
            await self._decode(segment)
            self._emit(segment, self._stretcher.finish())
        self._output.put(SegmentEnded(segment.index, len(segment.frames), segment.finish == pb.FINISH_CAPPED))

    async def _decode(self, segment: Segment) -> None:
        self._utterance.wanted = self._utterance.chunker.first_frames
        self._announce(segment)
        last = False
        while not last:
            await self._output.room()
            end = await self._next_edge(segment)
            last = bool(segment.finish) and end == len(segment.frames)
            self._utterance.chunker.sent(end - segment.decoded)
            metrics.CHUNK.observe((end - segment.decoded) * self._spec.frame_s)
            self._chunk_sent_at = time.monotonic()
            context: int | None = self._utterance.plan.chunks.left_context_frames
            while True:
                try:
                    await self._exchange(segment, end, last, context)
                    break
                except (OverloadedError, UnavailableError) as cause:
                    await self._decoder.replace(cause)
                    self._announce(segment)
                    context = self._spec.reach
            segment.decoded, self._chunk_sent_at = end, None
            self._advance()
        if not segment.samples:
            raise SynthesisError(f"code2wav made nothing of segment {segment.index}")

    def _announce(self, segment: Segment) -> None:
        frames = len(segment.frames)
        expected = (
            frames if segment.finish else max(frames, math.ceil(segment.expected_s / self._spec.frame_s))
        )
        self._decoder.link.send(
            segment=pb.DecodeSegment(segment=segment.index, seed=segment.seed, expected_frames=expected)
        )

    async def _next_edge(self, segment: Segment) -> int:
        """Wait for the next chunk's frames, and say where it ends."""
        utterance = self._utterance
        while True:
            available, patience_s = len(segment.frames) - segment.decoded, None
            size: float = math.inf
            if utterance.plan.chunks.streaming:
                slack_s = utterance.slack() if self._output.has_deadline and self._paced else None
                size = utterance.chunker.size(
                    available, utterance.wanted, slack_s, self._cost(), self._decoder.wait_s
                )
                if slack_s is not None and available >= utterance.wanted:
                    patience_s = max(0.001, utterance.chunker.patience(slack_s, available, self._cost()))
            if available >= size or segment.finish:
                return segment.decoded + int(min(available, size))
            if math.isfinite(size):
                self._talking.top_up(needed=int(size) - available)
            await self._change.wait(patience_s)

    async def _exchange(self, segment: Segment, end: int, last: bool, context: int | None) -> None:
        """Send one chunk and pass on its audio. A `context` of None is the whole segment so far."""
        start, link = segment.decoded, self._decoder.link
        link.send(
            chunk=pb.Chunk(
                segment=segment.index,
                frame_offset=start,
                left_context=wire.pack_frames(
                    segment.frames[0 if context is None else max(0, start - context) : start]
                ),
                frames=wire.pack_frames(segment.frames[start:end]),
                last=last,
                sample_offset=segment.samples,
                pace=self._utterance.decoder_pace(),
            )
        )
        done = False
        while not done:
            decoded: pb.Decoded = (await link.receive()).decoded
            if (decoded.segment, decoded.sample_offset) != (segment.index, segment.samples) or len(
                decoded.pcm
            ) % 2:
                raise SynthesisError("code2wav sent audio out of order")
            done = decoded.chunk_done
            segment.samples += len(decoded.pcm) // 2
            self._utterance.wanted = max(1, decoded.wanted_frames)
            self._decoder.progressed()
            self._emit(segment, self._stretcher.process(decoded.pcm))

    def _emit(self, segment: Segment, pcm: bytes) -> None:
        if not pcm:
            return
        if self._output.playout.started and not self._utterance.options.whole_file:
            metrics.SLACK.observe(self._utterance.slack())
            self.note_gap()
        self._output.put(Audio(pcm, segment.index))
        self._audio_at = time.monotonic()
        if not self._output.playout.started:
            self._output.start_in(self._start_delay() if self._paced else 0.0)

    def _start_delay(self) -> float:
        utterance, cost = self._utterance, self._cost() * self._utterance.stretch
        next_s = min(
            utterance.wanted * self._spec.frame_s, utterance.untalked_s() + utterance.between_stages_s()
        )
        # Half a frame spare, so that rounding cannot hide a block that is just complete.
        at_hand_s = utterance.between_stages_s() - (self._spec.lookahead - 0.5) * self._spec.frame_s
        has_frames = at_hand_s >= max(next_s, SLICE_S / 2)
        awaited = (self._decoder,) if has_frames else (self._talker, self._decoder)
        turns = 1 + self._decoder.newcomers  # a burst's prefills are still to come, and in no timing yet
        delay_s = start_delay(
            buffered_s=self._output.queued_s + utterance.options.startup_buffer_s,
            remaining_s=(utterance.untalked_s() + utterance.between_stages_s()) / utterance.stretch,
            next_in_s=sum(lease.report().solo_cost * next_s + turns * lease.wait_s for lease in awaited),
            cost=cost,
        )
        if delay_s > 0 and cost > 1 and not self._said_slow:
            self._said_slow = True
            logger.warning(
                "request %s: this hardware needs %.2f s for a second of audio, so the start is held back by "
                "about %.1f s to avoid gaps",
                utterance.request_id,
                cost,
                delay_s,
            )
        return delay_s

    def _cost(self) -> float:
        """Seconds that both stages need for a second of this stream's audio."""
        talker, decoder = self._talker.report(), self._decoder.report()
        if talker.device_id == decoder.device_id:
            return max(1e-6, talker.solo_cost, shared_cost(decoder.solo_cost, decoder.busy, talker.solo_cost))
        return max(1e-6, talker.solo_cost, decoder.solo_cost)

    def _advance(self) -> None:
        self._talking.top_up()
        self._change.notify()

    def _silence(self, seconds: float) -> bytes:
        return bytes(2 * round(seconds * self._spec.sample_rate))
