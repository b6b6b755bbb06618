"""Serves listeners from a talker and a decoder in one thread, for `benchmarks.gpu`."""

import math
import time
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.contract.talker import TalkRequest
from legato.errors import LegatoError, OverloadedError
from legato.streaming.playout import Playout
from legato.streaming.scheduler import GUARD_S


@dataclass(eq=False)
class Listener:
    arrives_at: float
    talking: Any = None
    decoding: Any = None
    """The two slots, while they are open."""
    pending: list[Frames] = field(default_factory=list)
    fed: int = 0
    playout: Playout = field(default_factory=Playout)
    first_audio_s: float = math.inf
    audio_s: float = 0.0
    refused: bool = False

    def urgency(self, now):
        return self.playout.slack(now) if self.playout.started else GUARD_S, self.arrives_at


@dataclass
class Run:
    listeners: list[Listener]
    busy_s: float


class Rig:
    def __init__(self, pipeline, talker, decoder, voices, rows, text, seconds):
        self._pipeline, self._talker, self._decoder, self._text = pipeline, talker, decoder, text
        self._talker_voice, self._decoder_voice = voices
        self._talker_rows, self._decoder_rows = rows
        self._max_frames = math.ceil(seconds / decoder.spec.frame_s)
        self._seeds = count()
        self._origin = 0.0

    def run(self, arrivals):
        """One utterance for each time in `arrivals`. The clock jumps over idle stretches."""
        listeners = [Listener(at) for at in arrivals]
        waiting, active = listeners[::-1], []
        started = self._origin = time.perf_counter()
        while waiting or active:
            if not active:
                self._origin -= max(0.0, waiting[-1].arrives_at - self._now())
            while waiting and (not active or waiting[-1].arrives_at <= self._now()):
                active.append(waiting.pop())
                self._open(active[-1])
            if active := [listener for listener in active if listener.decoding is not None]:
                self._take_turn(active)
                active = [listener for listener in active if listener.decoding is not None]
        return Run(listeners, time.perf_counter() - started)

    def _now(self):
        return time.perf_counter() - self._origin

    def _open(self, listener):
        seed = next(self._seeds)
        request = TalkRequest(self._text, seed, self._talker_voice, max_frames=self._max_frames)
        try:
            listener.talking = self._talker.open(self._talker.prompt(request))
            listener.decoding = self._decoder.open(
                DecodeRequest(seed, self._decoder_voice, expected_frames=self._max_frames)
            )
        except OverloadedError:
            self._refuse(listener)

    def _refuse(self, listener):
        if listener.talking is not None:
            self._talker.close(listener.talking)
        if listener.decoding is not None:
            self._decoder.close(listener.decoding)
        listener.talking, listener.decoding, listener.refused = None, None, True

    def _take_turn(self, active):
        """Run the stage that the most urgent listener is waiting for, with as many others as fit."""
        now = self._now()
        active = sorted(active, key=lambda listener: listener.urgency(now))
        if self._has_chunk(active[0]):
            self._decode([listener for listener in active if self._has_chunk(listener)][: self._decoder_rows])
        else:
            self._talk([listener for listener in active if listener.talking is not None][: self._talker_rows])

    def _has_chunk(self, listener):
        wanted = self._decoder.wanted(listener.decoding)
        if listener.talking is None or not wanted:
            return True
        first = self._pipeline.initial_chunk_frames + self._decoder.spec.lookahead
        return sum(map(len, listener.pending)) >= max(
            wanted, self._pipeline.chunk_frames if listener.fed else first
        )

    def _talk(self, listeners):
        for listener, spoken in self._results(
            listeners, self._talker.step([(one.talking, 1) for one in listeners])
        ):
            listener.pending.append(spoken.frames)
            if spoken.finish:
                self._talker.close(listener.talking)
                listener.talking = None

    def _decode(self, listeners):
        feeds = []
        for listener in listeners:
            frames = Frames.join([self._decoder.spec.no_frames(), *listener.pending])
            listener.pending, listener.fed = [], listener.fed + len(frames)
            feeds.append(Feed(listener.decoding, frames, last=listener.talking is None))
        for listener, decoded in self._results(listeners, self._decoder.decode(feeds)):
            if audio_s := len(decoded.samples) / self._decoder.spec.sample_rate:
                listener.first_audio_s = min(listener.first_audio_s, self._now() - listener.arrives_at)
                listener.playout.deliver(audio_s, self._now())
                listener.audio_s += audio_s
            if decoded.finished:
                self._decoder.close(listener.decoding)
                listener.decoding = None

    def _results(self, listeners, results):
        for listener, result in zip(listeners, results, strict=True):
            if isinstance(result, OverloadedError):
                self._refuse(listener)
            elif isinstance(result, LegatoError):
                raise result
            else:
                yield listener, result
