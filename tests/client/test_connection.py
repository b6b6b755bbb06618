import socket

import grpc
import pytest

from legato import Client, ConfigurationError, UnavailableError
from tests.support.certificates import self_signed
from tests.support.scripted_speech import audio, finished, scripted_speech


@pytest.fixture
def own_socket():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


@pytest.fixture(scope="module")
def tls(run, tmp_path_factory):
    cert, key = self_signed(tmp_path_factory.mktemp("tls"))
    pair = (key.read_bytes(), cert.read_bytes())
    with scripted_speech(run, grpc.ssl_server_credentials([pair])) as service:
        service.play(audio(b"aa"), finished(1))
        yield service, cert


def test_a_closed_port_is_a_clear_retryable_error(connect, own_socket):
    address = f"127.0.0.1:{own_socket.getsockname()[1]}"
    client = connect(address)
    for call in (client.info, client.synthesize("Hi.").read, client.synthesize(["Hi."]).read):
        with pytest.raises(UnavailableError) as raised:
            call()
        assert str(raised.value) == f"cannot reach a server at {address}: nothing is listening there"


def test_a_silent_port_does_not_hang(connect, own_socket):
    own_socket.listen()
    client = connect(f"127.0.0.1:{own_socket.getsockname()[1]}", connect_timeout_s=0.2)
    with pytest.raises(UnavailableError, match="does not answer"):
        client.synthesize("Hi.", timeout_s=15).read()  # gRPC's own patience is 20 s


def test_the_key_travels_over_tls(connect, tls):
    service, certificate = tls
    assert connect(service.address, tls=certificate, api_key="k1").synthesize("Hi.").read() == b"aa"
    assert service.metadata["authorization"] == "Bearer k1"


def test_a_tls_mismatch_is_explained(connect, tls, scripted):
    service, certificate = tls
    for address, setting, reason in (
        (service.address, True, "not trusted"),
        (service.address, False, "does it need TLS"),
        (scripted.address, certificate, "does not use TLS"),
    ):
        with pytest.raises(UnavailableError, match=reason):
            connect(address, tls=setting).synthesize("Hi.").read()


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"address": "http://127.0.0.1:8000"}, "host:port"),
        ({"address": ""}, "host:port"),
        ({"api_key": "key\n"}, "printable"),
        ({"tls": "no-such.pem"}, "cannot read"),
        ({"tls": __file__}, "no PEM"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, fault):
    with pytest.raises(ConfigurationError, match=fault):
        Client(**settings)
