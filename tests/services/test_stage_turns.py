"""How one turn's work is cut into a stage's steps."""

import asyncio
import time

import numpy as np
import pytest

from legato.contract.frames import Frames, FrameSpec
from legato.contract.settings import StageSettings
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_code2wav.turn import DecoderTurn, Played
from legato_talker.turn import TalkerTurn
from tests.support.fake_model import SPEC, FakeDecoder, FakeTalker

SETTINGS = StageSettings("fake", "")
COMFORTABLE = pb.Pace(slack_s=60, playing=True, remaining_s=4)


def linked(call):
    """Gives the call what a link and a loop would. Its replies gather in `.replies`."""
    call.replies = []
    call.reply, call.wake = lambda **message: call.replies.append(pb.Reply(**message)), lambda: None
    return call


def frames_sent(stream):
    replies, stream.replies = stream.replies, []
    return sum(len(wire.unpack_frames(reply.spoken.frames, SPEC)) for reply in replies)


async def test_frames_made_on_spare_credit_are_sent_as_soon_as_they_are_needed():
    talker = FakeTalker(SETTINGS)
    stream = linked(TalkerTurn(pb.Open(), talker, SPEC))
    credit = pb.Credit(frames=2, spare_frames=5, pace=COMFORTABLE)
    stream.receive(pb.Command(talk=pb.TalkSegment(credit=credit, text="frames_100", speed=1)))
    while not stream.opener:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    slot = stream.opener()

    def step():
        stream.served_at = time.monotonic()
        work = stream.work(stream.ready_s or stream.spare_s)
        stream.accept(work, talker.step([(slot, work)])[0])
        return work

    assert (step(), frames_sent(stream)) == (2, 2)
    assert stream.ready_s == 0 < stream.spare_s
    assert (step(), frames_sent(stream)) == (3, 0)
    assert stream.ready_s == 0 == stream.spare_s
    stream.receive(pb.Command(credit=pb.Credit(frames=4, pace=COMFORTABLE)))
    assert frames_sent(stream) == 3


@pytest.mark.parametrize(("chunk", "first_step"), [(25, 25), (30, 30), (50, 25), (75, 25)])
def test_a_step_takes_one_block_and_only_a_scrap_more(chunk, first_step):
    decoder = FakeDecoder(SETTINGS)
    decoder.spec = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None, alignment=25)
    stream = linked(DecoderTurn(pb.Open(), decoder))

    def send(offset, count):
        frames = wire.pack_frames(Frames.of_tokens(np.zeros((count, 1), np.int32)))
        stream.receive(pb.Command(chunk=pb.Chunk(frame_offset=offset, frames=frames)))
        return stream.work(1.0)

    stream.receive(pb.Command(decode=pb.DecodeSegment()))
    stream.opener = None
    opening = send(0, 18)
    assert len(opening.frames) == 18
    stream.accept(opening, Played(b"", finished=False, wanted=25))
    assert len(send(18, chunk).frames) == first_step
