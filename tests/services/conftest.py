import pytest

from legato import Client
from tests.support.tap import tapped

CHUNKS = {"initial_codec_chunk_frames": 4, "codec_chunk_frames": 10, "codec_left_context_frames": 2}


@pytest.fixture(scope="package")
def _fake_services():
    keys = {"chunks": CHUNKS, "options": {"frames_per_step": 3}, "stage": {"max_num_seqs": 2}}
    with (
        tapped("fake", chunking="fixed", **keys) as services,
        Client(services.gateway.grpc_address) as client,
    ):
        services.client, services.chunks = client, CHUNKS
        yield services


@pytest.fixture
def fake(_fake_services):
    """The fake model behind real services, with a tap on each link and a client."""
    _fake_services.talker_tap.reset()
    _fake_services.code2wav_tap.reset()
    return _fake_services
