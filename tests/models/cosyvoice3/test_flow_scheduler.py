"""Any order of steps keeps every page right. Here a page holds the name of its block."""

import subprocess
import sys
from dataclasses import dataclass, field, replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from legato.contract.decoder import DecodeRequest
from legato.errors import InvalidRequestError, OverloadedError
from legato.models.cosyvoice3.flow_scheduler import FlowScheduler
from tests.support.cosyvoice3 import random_voice

VOICES = [random_voice(12), random_voice(35), random_voice(60), replace(random_voice(50), key="")]


@dataclass
class Segment:
    fed: int = 0
    ended: bool = False
    heard: list[int] = field(default_factory=list)  # frames, counted from the prompt's start


class Steps(RuleBasedStateMachine):
    @initialize(pages=st.integers(4, 9), rows=st.integers(1, 5), window=st.integers(0, 2))
    def start(self, pages, rows, window):
        self.scheduler, self.rows, self.window = FlowScheduler(pages, rows, 15, window), rows, window
        self.segments, self.written = {}, {}

    @rule(voice=st.sampled_from(VOICES), continues=st.booleans())
    def open(self, voice, continues):
        try:
            self.segments[self.scheduler.open(DecodeRequest(0, voice, continues=continues))] = Segment()
        except OverloadedError:
            assert self.segments and not continues

    @precondition(lambda self: self.segments)
    @rule(data=st.data())
    def hang_up(self, data):
        self.close(data.draw(st.sampled_from(list(self.segments))))

    @precondition(lambda self: self.segments)
    @rule(data=st.data(), tokens=st.sampled_from([0, 18, 25, 60]), ends=st.integers(0, 7))
    def step(self, data, tokens, ends):
        streams = data.draw(st.lists(st.sampled_from(list(self.segments)), min_size=1, unique=True))
        for stream in streams:
            self.feed(stream, tokens, last=ends == 7)
        self.run([stream for stream in streams if stream in self.segments])

    def teardown(self):
        """Every segment can be finished, with the urgency going round, and then no page is held."""
        for stream in list(getattr(self, "segments", ())):
            self.feed(stream, 0, last=True)
        while getattr(self, "segments", None):
            for stream in list(self.segments):
                self.run([stream])
        assert not hasattr(self, "scheduler") or self.scheduler.pages_used == 0

    def feed(self, stream, tokens, last):
        if (segment := self.segments[stream]).ended:
            return
        try:
            self.scheduler.feed(stream, [0] * tokens, last)
            segment.fed, segment.ended = segment.fed + tokens, last
        except InvalidRequestError:
            assert len(stream.prompt.tokens) + segment.fed + tokens > 25 * self.scheduler.pages
            self.close(stream)

    def run(self, streams):
        first = next((stream for stream in streams if stream.ready), None)
        reached = first and first.reached
        for rows in self.scheduler.plan(streams):
            assert 0 < len(rows) <= self.rows
            for stream, block in rows:
                self.written[block.pages[-1]] = name(stream, block.index)
            for stream, block in rows:
                seen = [index for index in range(block.index + 1) if self.sees(stream, block.index, index)]
                assert [self.written[page] for page in block.pages] == [name(stream, index) for index in seen]
                self.segments[stream].heard += [50 * block.index + frame for frame in block.heard]
        assert first is None or first.reached > reached
        assert set(self.written) <= set(range(self.scheduler.pages))
        for stream in [stream for stream in streams if stream.solved]:
            segment, start = self.segments.pop(stream), 2 * len(stream.prompt.tokens)
            assert segment.heard == list(range(start, start + 2 * segment.fed))

    def sees(self, stream, index, earlier):
        return not self.window or 25 * earlier < len(stream.prompt.tokens) or earlier >= index - self.window

    def close(self, stream):
        self.scheduler.close(stream)
        del self.segments[stream]


def name(stream, index):
    return (stream.prompt if index < stream.prompt.shared_blocks else stream), index


TestSteps = Steps.TestCase
TestSteps.settings = settings(max_examples=150, stateful_step_count=40, deadline=None, derandomize=True)


def begin(scheduler, tokens):
    stream = scheduler.open(DecodeRequest(0, VOICES[0], continues=True))
    scheduler.feed(stream, [0] * tokens, last=False)
    while stream.ready:
        scheduler.plan([stream])
    return stream


def test_the_cheapest_segment_outside_the_step_is_preempted():
    scheduler = FlowScheduler(pages=7, max_rows=8, first_block_tokens=15)
    dear, cheap, cheapest, urgent = (begin(scheduler, tokens) for tokens in (66, 41, 16, 16))
    assert scheduler.pages_used == 3 + 2 + 1 + 1
    scheduler.feed(urgent, [0] * 50, last=False)
    scheduler.feed(cheapest, [0] * 25, last=False)
    (rows,) = scheduler.plan([urgent, cheapest])
    assert [row.segment for row in rows] == [urgent, cheapest]
    assert [stream.catching_up for stream in (dear, cheap, cheapest)] == [False, True, False]
    assert urgent.ready and not cheap.ready


def test_the_scheduler_needs_no_torch():
    code = "import sys, legato.models.cosyvoice3.flow_scheduler; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
