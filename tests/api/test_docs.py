import re

import pytest

from legato_gateway.api.openai.fields import SessionConfig, SpeechRequest
from tests.support.doc_examples import examples
from tests.support.programs import ROOT
from tests.support.sound import decode, samples

EXAMPLES = [
    example
    for page in ("README", "docs/http", "docs/text", "docs/clients", "docs/from-vllm-omni")
    for example in examples(f"{page}.md")
    if not re.search(
        "pipecat|livekit|cartesia|wyoming", example.values[0].code
    )  # test_stock_clients.py runs those
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_prints_something_or_saves_speech(piper_server, tmp_path, example):
    printed = example.run(piper_server, tmp_path)
    files = list(tmp_path.iterdir())
    assert printed or files
    for file in files:
        assert abs(samples(decode(file.read_bytes(), file.suffix[1:], 8000))).max() > 3000


def test_the_reference_names_every_field():
    page = (ROOT / "docs/http.md").read_text("utf-8")
    assert [
        name for name in SpeechRequest.model_fields | SessionConfig.model_fields if f"`{name}`" not in page
    ] == []
