import json
from xml.etree import ElementTree

import pytest

from tests.support.command import legato, refusal


@pytest.fixture
def texts(tmp_path):
    path = tmp_path / "texts.txt"
    path.write_bytes("Hello there.\r\n\r\nGood morning.\r\n".encode("utf-8-sig"))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("address", ["grpc_address", "http_url"])
def test_a_run_is_reported_as_json_and_drawn(piper_server, address, texts, tmp_path):
    load = ["--listeners", 1, "--duration", 1, "--drain", 120, "--texts", texts]
    output, _ = legato(
        "bench", "--server", getattr(piper_server, address), *load, "--json", "--plot", tmp_path / "a.svg"
    )
    (run,) = json.loads(output)["runs"]
    assert (run["listeners"], run["failed"], run["unfinished"]) == (1, 0, 0)
    assert run["admitted"] >= 1
    assert run["first_audio_p50_s"] > 0
    assert len(ElementTree.parse(tmp_path / "a.svg").findall("{*}polyline")) == run["admitted"]


def test_the_table_shows_first_audio_continuity_and_refusals_together(piper_server, texts):
    output, _ = legato(
        "bench", "--server", piper_server.grpc_address, "--rate", 4, "--duration", 1, "--texts", texts
    )
    assert all(words in output for words in (b"4 arrivals/s", b"First audio p95", b"Continuous", b"Refused"))


def test_a_sweep_holds_a_server_to_the_bound_on_first_audio(piper_server, texts):
    load = ["--sweep", "--listeners", 2, "--duration", 0.2, "--max-first-audio", 0, "--texts", texts]
    output, _ = legato("bench", "--server", piper_server.grpc_address, *load)
    assert b"2 listeners" in output
    assert output.strip().endswith(b"Gapless capacity: 0")


def test_a_sweep_of_conversations_needs_no_count(piper_server, texts):
    load = ["--conversations", "--sweep", "--duration", 0.1, "--max-first-audio", 0, "--texts", texts]
    report = json.loads(legato("bench", "--server", piper_server.grpc_address, *load, "--json")[0])
    assert [run["conversations"] for run in report["runs"]] == [1, 2, 4, 8, 16]
    assert (report["capacity"], report["runs"][0]["admitted"]) == (0, 1)


@pytest.mark.parametrize(("address", "flag"), [("grpc_address", "--model"), ("http_url", "--voice")])
def test_a_wrong_model_or_voice_is_one_error_before_the_run(piper_server, address, flag):
    assert "nobody" in refusal(
        "bench", "--server", getattr(piper_server, address), flag, "nobody", run=legato
    )


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["--rate", 1, "--sweep"], "--rate"),
        (["--listeners", 2, "--conversations"], "--listeners"),
        (["--plot", "a.png"], ".svg"),
        (["--duration", "inf"], "finite"),
    ],
)
def test_bad_flags_are_refused(piper_server, arguments, fault):
    assert fault in refusal("bench", "--server", piper_server.grpc_address, *arguments)
