"""A simulation, in virtual time, of streams on a GPU that both stages share. No model runs.

As in vLLM-Omni's benchmark, a fixed number of streams run at once: when one is done, the next starts.
The policies are the real ones: the scheduler, admission, the cost learner, the chunker and the start delay.
The costs are invented, shaped like CosyVoice3's, and scaled until the baseline policy is about as continuous
at four streams (78%) as vLLM-Omni reports for an H20.
Run: python -m benchmarks.simulation
"""

import math
import random
from dataclasses import dataclass, replace

from legato.bench.summary import milliseconds, percentile
from legato.deploy.plan import ChunkPlan
from legato.models.interface import FrameSpec
from legato.streaming import admission
from legato.streaming.chunking import Chunker, start_delay
from legato.streaming.costs import Costs, shared_cost
from legato.streaming.playout import Playout
from legato.streaming.scheduler import POLICIES, Job, expected_wait

SPEC = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None, alignment=25)
FIRST_EDGE = 15
TICK_S = 0.002
SLOWNESS = 1.25


def true_costs(slowness):
    """A talker step is mostly fixed cost; a decoder step is ten solver passes over each row's block."""
    talker = Costs(0.003 * slowness, 0.0025 * slowness, 0.002 * slowness, SPEC.frame_s, max_rows=8)
    return talker, Costs(0.030 * slowness, 0.070 * slowness, max_rows=8, block_s=1.0)


def released(frames, total):
    """Frames' worth of audio that the decoder has let go once it has been fed this many."""
    if frames == total:
        return total
    edges = (frames - SPEC.lookahead - FIRST_EDGE) // SPEC.alignment
    return 0 if edges < 0 else FIRST_EDGE + edges * SPEC.alignment


def wanted(frames):
    return (
        (FIRST_EDGE if released(frames, None) == 0 else released(frames, None) + SPEC.alignment)
        + SPEC.lookahead
        - frames
    )


class Reply:
    """The gateway's part for one stream of one segment."""

    def __init__(self, now, frames, expected_s, adaptive):
        self.asked_at, self.frames, self.expected_s = now, frames, expected_s
        self.chunker = Chunker(ChunkPlan(15, 15, 25, adaptive=adaptive), SPEC)
        self.playout, self.start_at, self.first_audio_s = Playout(), math.inf, None
        self.talked = self.sent = self.fed = self.heard = 0
        self.talk = Job(now, ready_at=now, remaining_s=expected_s, begin_s=expected_s)
        self.decode = Job(now, remaining_s=expected_s)

    def relay(self, now, cost, wait_s, paced):
        if now >= self.start_at and not self.playout.started:
            self.playout.deliver(self.heard * SPEC.frame_s, now)
            self.first_audio_s = now - self.asked_at
        slack_s, playing = self.playout.slack(now), math.isfinite(self.start_at)
        if playing and not self.playout.started:
            slack_s = self.start_at - now + self.heard * SPEC.frame_s
        if self.sent == self.fed < self.talked:
            available = self.talked - self.sent
            size = self.chunker.size(
                available, wanted(self.sent), slack_s if playing and paced else None, cost, wait_s
            )
            if available >= size or self.talked == self.frames:
                self.chunker.sent(size := min(size, available))
                self.sent, self.decode.ready_at = self.sent + size, now
                self.decode.set_pace(slack_s, playing, self.left_s(self.heard), now)
        self.decode.ready_s = (self.sent - self.fed) * SPEC.frame_s
        credit = min(self.frames, self.fed + self.chunker.lead(wanted(self.fed), slack_s))
        self.talk.ready_s = max(0, credit - self.talked) * SPEC.frame_s
        lead_s = (self.talked - self.heard - SPEC.lookahead - SPEC.alignment) * SPEC.frame_s
        self.talk.set_pace(
            slack_s + lead_s if playing else max(0.0, lead_s), playing, self.left_s(self.talked), now
        )

    def left_s(self, frames):
        known = self.talked == self.frames
        return (
            (self.frames - frames) * SPEC.frame_s
            if known
            else max(0.5, self.expected_s - frames * SPEC.frame_s)
        )


class Stage:
    def __init__(self, truth, policy, rng):
        self.truth, self.plan, self.rng = truth, POLICIES[policy], rng
        self.costs = replace(truth)
        self.rows, self.work_left_s, self.began_at, self.recent_step_s = [], 0.0, 0.0, 0.0

    def begin(self, rows, now):
        """`rows` are (reply, frames taken, audio made, prefill)."""
        self.rows, self.began_at = rows, now
        work_s = self.truth.fixed_s * any(audio_s for _, _, audio_s, _ in rows)
        work_s += sum(self.truth.row(audio_s, begun_s) for _, _, audio_s, begun_s in rows)
        self.work_left_s = work_s * self.rng.lognormvariate(0, 0.15)

    def advance(self, share, now):
        """The rows of a step that has just ended."""
        self.work_left_s -= share * TICK_S
        if self.work_left_s > 0 or not self.rows:
            return []
        rows, self.rows, took_s = self.rows, [], now - self.began_at
        self.costs.observe(took_s, sum(row[2] for row in rows), sum(row[3] for row in rows), now)
        self.recent_step_s = max(took_s, 0.9 * self.recent_step_s)
        return rows


@dataclass(frozen=True)
class Result:
    replies: int
    refused: int
    continuity: float
    first_audio_p50_s: float
    first_audio_p95_s: float

    def __str__(self):
        return (
            f"{self.continuity:.1%} continuous of {self.replies}, {self.refused} refused, "
            f"first audio p50 {milliseconds(self.first_audio_p50_s)}, "
            f"p95 {milliseconds(self.first_audio_p95_s)}"
        )


class Simulation:
    def __init__(self, streams, *, baseline=False, seed=0, slowness=SLOWNESS):
        self.rng, self.paced = random.Random(seed), not baseline
        policy = "fifo" if baseline else "deadline"
        self.talker, self.decoder = (Stage(truth, policy, self.rng) for truth in true_costs(slowness))
        self.asks_at = [self.rng.uniform(0, 4) for _ in range(streams)]
        self.running, self.done, self.refused, self.now = [], [], 0, 0.0

    def run(self, duration_s):
        while self.now < duration_s:
            for due in [due for due in self.asks_at if due <= self.now]:
                self.asks_at.remove(due)
                self._ask()
            cost = self._solo_cost()
            for reply in self.running:
                reply.relay(self.now, cost, self._wait_s(self.decoder), self.paced)
            self._begin_steps()
            self.now += TICK_S
            self._end_steps()
        first_audio = [reply.first_audio_s for reply in self.done]
        continuity = sum(reply.playout.continuous for reply in self.done) / len(self.done)
        return Result(
            len(self.done), self.refused, continuity, percentile(first_audio, 50), percentile(first_audio, 95)
        )

    def _wait_s(self, stage):
        return expected_wait(stage.recent_step_s) if len(self.running) > 1 else 0.0

    def _solo_cost(self):
        talker, decoder = (stage.costs.per_audio_second(1) for stage in (self.talker, self.decoder))
        return max(talker, shared_cost(decoder, self.decoder.costs.busy(self.now), talker))

    def _ask(self):
        length_s = self.rng.uniform(2, 10)
        expected_s = length_s * self.rng.uniform(0.8, 1.2)
        reply = Reply(self.now, round(length_s / SPEC.frame_s), expected_s, self.paced)
        pairs = ((self.talker, self.decoder, "talk"), (self.decoder, self.talker, "decode"))
        for stage, neighbour, part in pairs if self.paced else ():
            retry_after_s = admission.refusal(
                getattr(reply, part),
                [getattr(other, part) for other in self.running],
                stage.costs,
                budget_s=0.75,
                neighbour_cost=neighbour.costs.per_audio_second(len(self.running)),
                now=self.now,
            )
            if retry_after_s is not None:
                self.refused += 1
                self.asks_at.append(self.now + retry_after_s)
                return
        self.running.append(reply)

    def _begin_steps(self):
        if not self.talker.rows:
            replies = {reply.talk: reply for reply in self.running}
            step = self.talker.plan(replies, self.talker.costs, self.now)
            self.talker.begin([(replies[job], 1, SPEC.frame_s, job.begin_s) for job, _ in step], self.now)
        if not self.decoder.rows:
            replies, rows = {reply.decode: reply for reply in self.running}, []
            for job, audio_s in self.decoder.plan(replies, self.decoder.costs, self.now):
                reply = replies[job]
                frames = min(
                    reply.sent - reply.fed,
                    SPEC.whole_blocks(round(audio_s / SPEC.frame_s), wanted(reply.fed)),
                )
                rows.append(
                    (
                        reply,
                        frames,
                        (released(reply.fed + frames, reply.frames) - reply.heard) * SPEC.frame_s,
                        0.0,
                    )
                )
            self.decoder.begin(rows, self.now)

    def _end_steps(self):
        share = 0.5 if self.talker.rows and self.decoder.rows else 1.0  # the GPU is time-sliced
        for reply, frames, _, _ in self.talker.advance(share, self.now):
            reply.talked, reply.talk.begin_s = reply.talked + frames, 0.0
        for reply, frames, audio_s, _ in self.decoder.advance(share, self.now):
            reply.fed += frames
            reply.heard = released(reply.fed, reply.frames)
            reply.decode.advance(audio_s)
            if audio_s:
                self._deliver(reply, audio_s)

    def _deliver(self, reply, audio_s):
        if reply.playout.started:
            reply.playout.deliver(audio_s, self.now)
        else:
            delay_s = start_delay(
                buffered_s=reply.heard * SPEC.frame_s,
                remaining_s=reply.left_s(reply.heard),
                next_in_s=sum(
                    stage.costs.per_audio_second(1) * wanted(reply.fed) * SPEC.frame_s + self._wait_s(stage)
                    for stage in (self.talker, self.decoder)
                ),
                cost=self._solo_cost(),
            )
            reply.start_at = self.now + delay_s * self.paced
            reply.relay(self.now, self._solo_cost(), self._wait_s(self.decoder), self.paced)
        if reply.heard == reply.frames:
            self.running.remove(reply)
            self.done.append(reply)
            self.asks_at.append(self.now)


if __name__ == "__main__":
    for count in (1, 4, 8, 16):
        for name in ("baseline", "Legato"):
            print(f"{count:>2} streams, {name:<9}{Simulation(count, baseline=name == 'baseline').run(600)}")
