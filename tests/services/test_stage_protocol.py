"""Malformed and out-of-order messages end their own stream, and harm nothing else."""

import grpc
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from legato.contract.frames import Frames
from legato.transport import wire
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
            pb.TalkRequest,
            segment=st.builds(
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
        st.builds(pb.TalkRequest, credit=credits_),
        st.builds(pb.TalkRequest, voice=voices),
        st.sampled_from([pb.TalkRequest(), pb.TalkRequest(open=pb.Open())]),
    ),
    "code2wav": st.one_of(
        st.builds(
            pb.DecodeRequest,
            segment=st.builds(pb.DecodeSegment, segment=counts, seed=seeds, expected_frames=counts),
        ),
        st.builds(
            pb.DecodeRequest,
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
        st.builds(pb.DecodeRequest, voice=voices),
        st.sampled_from([pb.DecodeRequest(), pb.DecodeRequest(open=pb.Open())]),
    ),
}


@pytest.mark.parametrize("name", MESSAGES)
def test_any_sequence_of_messages_harms_only_its_own_stream(fake, name):
    expected = fake.client.synthesize("Before and after.", seed=1).read()
    tap, service = (fake.talker_tap, fake.talker) if name == "talker" else (fake.code2wav_tap, fake.code2wav)
    request_type = type(tap.requests[0])
    good_start, statuses = tap.requests[:2], []

    with (
        grpc.insecure_channel(service.address) as channel,
        fake.client.live(seed=1, startup_buffer_s=60) as bystander,
    ):
        stubs = stages_pb2_grpc.TalkerStub(channel).Talk, stages_pb2_grpc.Code2WavStub(channel).Decode
        method = stubs[request_type is pb.DecodeRequest]
        bystander.push("Before and after.")
        bystander.flush()
        assert b"".join(chunk.pcm for chunk in bystander.until_flushed()).startswith(expected)

        @settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
        @given(st.integers(0, 2), numbers, st.lists(MESSAGES[name], max_size=4))
        def attempt(well_begun, rate, messages):
            start = [
                request_type.FromString(request.SerializeToString()) for request in good_start[:well_begun]
            ]
            if start:
                start[0].open.playback_rate, start[0].open.resumed = rate, True
            call = method(iter([*start, *messages]), timeout=60)
            try:
                list(call)
            except grpc.RpcError:
                assert call.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNAVAILABLE), (
                    call.details()
                )
            statuses.append(call.code())

        attempt()
        bystander.push("And still speaking.")
        bystander.end()
        assert list(bystander)

    assert {grpc.StatusCode.OK, grpc.StatusCode.INVALID_ARGUMENT} <= set(statuses)
    assert "Traceback" not in service.log
    wait_for(lambda: service.metrics()("legato_stage_streams") == 0, "every stream to close")
    assert fake.client.synthesize("Before and after.", seed=1).read() == expected
