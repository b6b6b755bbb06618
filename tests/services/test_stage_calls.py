"""How one turn's work is cut into a stage's steps."""

import numpy as np
import pytest

from legato.contract.frames import Frames, FrameSpec
from legato.contract.settings import StageSettings
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_code2wav.call import DecodeCall, Played
from legato_talker.call import TalkCall
from tests.support.fake_model import SPEC, FakeDecoder, FakeTalker

SETTINGS = StageSettings("fake", "")
COMFORTABLE = pb.Pace(slack_s=60, playing=True, remaining_s=4)


def frames_sent(stream):
    replies = [stream.replies.get_nowait().spoken for _ in range(stream.replies.qsize())]
    return sum(len(wire.unpack_frames(spoken.frames, SPEC)) for spoken in replies)


async def test_frames_made_on_spare_credit_are_sent_as_soon_as_they_are_needed():
    talker = FakeTalker(SETTINGS)
    stream = TalkCall(pb.Open(), talker, SPEC)
    credit = pb.Credit(frames=2, spare_frames=5, pace=COMFORTABLE)
    await stream.receive(pb.TalkRequest(segment=pb.TalkSegment(credit=credit, text="frames_100", speed=1)))
    slot = stream.opener()

    def step():
        work = stream.work(1.0)
        stream.accept(work, talker.step([(slot, work)])[0])
        return work

    assert (step(), frames_sent(stream)) == (2, 2)
    assert stream.ready_s == 0 < stream.spare_s
    assert (step(), frames_sent(stream)) == (3, 0)
    assert stream.ready_s == 0 == stream.spare_s
    await stream.receive(pb.TalkRequest(credit=pb.Credit(frames=4, pace=COMFORTABLE)))
    assert frames_sent(stream) == 3


@pytest.mark.parametrize(("chunk", "first_step"), [(25, 25), (30, 30), (50, 25), (75, 25)])
async def test_a_step_takes_one_block_and_only_a_scrap_more(chunk, first_step):
    decoder = FakeDecoder(SETTINGS)
    decoder.spec = FrameSpec(1, 0, 24_000, 960, lookahead=3, reach=None, alignment=25)
    stream = DecodeCall(pb.Open(), decoder)

    async def send(offset, count):
        frames = wire.pack_frames(Frames.of_tokens(np.zeros((count, 1), np.int32)))
        await stream.receive(pb.DecodeRequest(chunk=pb.Chunk(frame_offset=offset, frames=frames)))
        return stream.work(1.0)

    await stream.receive(pb.DecodeRequest(segment=pb.DecodeSegment()))
    stream.opener = None
    opening = await send(0, 18)
    assert len(opening.frames) == 18
    stream.accept(opening, Played(b"", finished=False, wanted=25))
    assert len((await send(18, chunk)).frames) == first_step
