"""From a segment's decoded audio to the client's events: trimming, speed, word times, and its pause."""

from dataclasses import replace

from legato.audio.silence import LeadTrimmer, SilenceMeter
from legato.audio.tempo import Stretcher
from legato.contract.talker import TextTiming
from legato.v1 import stages_pb2 as pb
from legato_gateway.request import Audio, SegmentEnded, SegmentStarted, Words
from legato_gateway.session.backlog import SegmentWork
from legato_gateway.session.pauses import added_silence_s
from legato_gateway.session.playback import Playback
from legato_gateway.session.state import UtteranceState
from legato_gateway.session.words import WordClock

_NOTHING_TO_SAY_S = 0.2  # clients take no audio at all for a failure, and retry


class Rendering:
    """Takes a turn's decoded audio in order, and puts the resulting events into its `Playback`."""

    def __init__(self, state: UtteranceState, playback: Playback) -> None:
        self._state, self._playback, self._spec = state, playback, state.model.spec
        self._stretcher = Stretcher(self._spec.sample_rate, state.playback_rate)
        self._meter = SilenceMeter(self._spec.sample_rate)
        self._trimmer = LeadTrimmer(self._spec.sample_rate)
        self._work: SegmentWork | None = None
        self._clock: WordClock | None = None

    def add(self, work: SegmentWork, pcm: bytes) -> None:
        # Every segment is trimmed, because which of them begins a turn is down to timing.
        if not (pcm := self._trimmer.feed(pcm, last=work.complete)) and not work.complete:
            return
        self._begin(work)
        pcm = self._stretcher.process(pcm) + (self._stretcher.finish() if work.complete else b"")
        if self._clock:
            words = self._clock.advance(pcm, self._length_s(work)) if pcm else ()
            if work.complete and work.finish == pb.FINISH_STOPPED:
                words += self._clock.finish()
            if words:
                self._playback.put(Words(words))
        self._put(work, pcm)
        if work.complete:
            self._trimmer = LeadTrimmer(self._spec.sample_rate)

    def close(self, work: SegmentWork, *, last: bool) -> None:
        """End a segment with its pause. `last` says that the utterance ends with it."""
        state, segment = self._state, work.segment
        if segment.text or segment.is_pause:
            silence_s = added_silence_s(
                segment,
                self._meter.trailing_s,
                pauses=state.plan.pauses,
                model=state.model.capabilities,
                speed=state.options.speed,
                last=last,
            )
        else:
            silence_s = _NOTHING_TO_SAY_S
        pcm = bytes(2 * round(silence_s * self._spec.sample_rate))
        if segment.is_pause and not pcm and state.outbox.total_s:
            return
        self._begin(work)
        self._put(work, pcm)
        capped = work.finish == pb.FINISH_CAPPED
        self._playback.capped |= capped
        self._playback.put(SegmentEnded(work.index, len(work.frames), capped))

    def _begin(self, work: SegmentWork) -> None:
        if work is self._work:
            return
        state, self._work = self._state, work
        self._playback.put(SegmentStarted(work.index, work.segment.text))
        if work.segment.text:
            self._meter = SilenceMeter(self._spec.sample_rate)
        if state.options.word_timestamps:
            start_s = state.outbox.total_s + self._playback.held_s
            self._clock = WordClock(work.segment, start_s, self._spec.sample_rate)
            self._clock.set_timings(
                self._timings_in_samples(work), 1 / self._spec.sample_rate / state.playback_rate
            )

    def _timings_in_samples(self, work: SegmentWork) -> list[TextTiming]:
        """The model's timings, counted in the samples that are left after trimming."""

        def sample(frame: int) -> int:
            return max(0, round(frame * self._spec.samples_per_frame) - self._trimmer.trimmed)

        return [
            replace(t, start_frame=sample(t.start_frame), end_frame=sample(t.end_frame)) for t in work.timings
        ]

    def _put(self, work: SegmentWork, pcm: bytes) -> None:
        if pcm:
            self._meter.feed(pcm)
            self._playback.put(Audio(pcm, work.index))

    def _length_s(self, work: SegmentWork) -> float:
        made_s = len(work.frames) * self._spec.frame_s
        length_s = made_s if work.finish else max(made_s, work.expected_s)
        return (length_s - self._trimmer.trimmed / self._spec.sample_rate) / self._state.playback_rate
