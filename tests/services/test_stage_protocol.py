"""Malformed and out-of-order messages end their own turn, and harm nothing else."""

import itertools
import queue

import grpc
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from legato.contract.frames import Frames
from legato.transport import wire
from legato.transport.exchange import GATEWAY_KEY, RELEASE, RELEASE_KEY
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc
from tests.support.servers import wait_for

counts = st.sampled_from([0, 0, 0, 1, 4, 5, 30, 2**32 - 1])
numbers = st.sampled_from([0.0, 1.0, 1.0, 1.0, 2.5, -1.0, 1e-300, 1e300, float("inf"), float("nan")])
seeds = st.sampled_from([1, 1, 2**64 - 1])
paces = st.builds(
    pb.Pace, slack_s=numbers, playing=st.booleans(), remaining_s=numbers, share_after=numbers
) | st.just(pb.Pace())
tensors = st.builds(
    pb.Tensor,
    dtype=st.sampled_from(["int32", "float32", "object", ""]),
    shape=st.lists(counts, max_size=3),
    data=st.binary(max_size=16),
)
tokens = st.lists(st.sampled_from([*[7] * 20, -1, 1000]), max_size=30)
frames = st.one_of(
    tokens.map(lambda row: wire.pack_frames(Frames.of_tokens(np.array(row, np.int32).reshape(-1, 1)))),
    st.just(pb.Frames()),
    st.builds(pb.Frames, tokens=st.none() | tensors, latents=st.none() | tensors),
)
voices = st.builds(
    pb.Conditioning, arrays=st.dictionaries(st.sampled_from(["mark", "x"]), tensors, max_size=1)
)
credits_ = st.builds(pb.Credit, segment=counts, frames=counts, spare_frames=counts, pace=paces)
MESSAGES = {
    "talker": st.one_of(
        st.builds(
            pb.Command,
            talk=st.builds(
                pb.TalkSegment,
                credit=credits_,
                text=st.sampled_from(["Hello.", "", "frames_3", "x" * 5000]),
                seed=seeds,
                speed=numbers,
                params_json=st.sampled_from(["", "{}", "[", "[]"]),
                expected_s=numbers,
                resume=frames,
            ),
        ),
        st.builds(pb.Command, credit=credits_),
        st.builds(pb.Command, voice=voices),
        st.sampled_from([pb.Command(), pb.Command(open=pb.Open())]),
    ),
    "code2wav": st.one_of(
        st.builds(
            pb.Command,
            decode=st.builds(pb.DecodeSegment, segment=counts, seed=seeds, expected_frames=counts),
        ),
        st.builds(
            pb.Command,
            chunk=st.builds(
                pb.Chunk,
                segment=counts,
                frame_offset=counts,
                left_context=frames,
                frames=frames,
                last=st.booleans(),
                sample_offset=counts,
                pace=paces,
            ),
        ),
        st.builds(pb.Command, voice=voices),
        st.sampled_from([pb.Command(), pb.Command(open=pb.Open())]),
    ),
}
HEADERS = [(RELEASE_KEY, RELEASE), (GATEWAY_KEY, "the test")]


@pytest.mark.parametrize("name", MESSAGES)
def test_any_sequence_of_commands_harms_only_its_own_turn(fake, name):
    expected = fake.client.synthesize("Before and after.", seed=1).read()
    tap, service = (fake.talker_tap, fake.talker) if name == "talker" else (fake.code2wav_tap, fake.code2wav)
    good_start = [command for command in tap.requests if not command.HasField("close")][:2]
    requests, numbers_of_turns, failures = queue.SimpleQueue(), itertools.count(1), []

    with (
        grpc.insecure_channel(service.address) as channel,
        fake.client.live(seed=1, startup_buffer_s=60) as bystander,
    ):
        stream = stages_pb2_grpc.StageStub(channel).Exchange(iter(requests.get, None), metadata=HEADERS)
        replies = (reply for response in stream for reply in response.replies)
        bystander.push("Before and after.")
        bystander.flush()
        assert b"".join(chunk.pcm for chunk in bystander.until_flushed()).startswith(expected)

        @settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
        @given(st.integers(0, 2), numbers, st.lists(MESSAGES[name], max_size=4))
        def attempt(well_begun, rate, commands):
            """Each is a turn on the same stream, followed by a good one that must still be answered."""
            turn, witness = next(numbers_of_turns), next(numbers_of_turns)
            request = pb.ExchangeRequest(commands=[*good_start[:well_begun], *commands])
            for command in request.commands:
                command.turn = turn
            if well_begun:
                request.commands[0].open.playback_rate, request.commands[0].open.resumed = rate, True
            request.commands.add(turn=witness, open=good_start[0].open)
            requests.put(request)
            for reply in replies:
                if reply.HasField("failure"):
                    assert reply.turn != witness
                    failures.append(reply.failure.kind)
                elif reply.turn == witness:
                    break
            requests.put(pb.ExchangeRequest(commands=[{"turn": n, "close": {}} for n in (turn, witness)]))

        attempt()
        bystander.push("And still speaking.")
        bystander.end()
        assert list(bystander)
        requests.put(None)

    assert set(failures) == {"InvalidRequestError", "UnavailableError"}
    assert "Traceback" not in service.log
    wait_for(lambda: service.metrics()("legato_stage_streams") == 0, "every turn to close")
    assert fake.client.synthesize("Before and after.", seed=1).read() == expected


def test_all_of_a_gateways_turns_share_one_stream_and_a_steps_results_one_message(fake):
    fake.client.synthesize("frames_30").read()
    opening, talk = [command for command in fake.talker_tap.requests if not command.HasField("close")][:2]
    talk.talk.credit.frames = 30
    commands = [
        part for n in (1, 2) for part in ({"turn": n, "open": opening.open}, {"turn": n, "talk": talk.talk})
    ]
    with grpc.insecure_channel(fake.talker.address) as channel:
        requests = queue.SimpleQueue()
        for _ in range(50):  # two prompts are made on two threads, so one turn may start a step sooner
            requests.put(pb.ExchangeRequest(commands=commands))
            stream = stages_pb2_grpc.StageStub(channel).Exchange(iter(requests.get, None), metadata=HEADERS)
            turns, finished = [], 0
            while finished < 2:
                spoken = [reply for reply in next(stream).replies if reply.HasField("spoken")]
                turns.append({reply.turn for reply in spoken})
                finished += sum(bool(reply.spoken.finish) for reply in spoken)
            requests.put(None)
            list(stream)
            if {1, 2} in turns:
                break
    assert {1, 2} in turns


@pytest.mark.parametrize("release", ["0.0.1+12345678", None])
def test_a_stage_refuses_a_gateway_of_another_release_by_name(fake, release):
    headers = [(RELEASE_KEY, release)] if release else []
    with grpc.insecure_channel(fake.talker.address) as channel, pytest.raises(grpc.RpcError) as refusal:
        next(stages_pb2_grpc.StageStub(channel).Exchange(iter([]), metadata=headers))
    assert f"release {RELEASE}, and the gateway is of {release or 'an older one'}" in refusal.value.details()
