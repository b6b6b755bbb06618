import json
import subprocess
import sys

from tests.support.api import converse, only
from tests.support.command import legato, refusal

TEXT = "Sure, I can do **that**: it is $4.75. [sighs] Say [[ˈnaɪki]]!"


def test_it_prints_what_a_server_hands_to_its_model(piper_server):
    starts = only("audio.start", converse(piper_server, TEXT))
    output, _ = legato("read", "-", stdin=TEXT.encode("utf-16"))
    assert output.decode().splitlines() == [start["sentence_text"] for start in starts]
    assert len(starts) == 3


def test_it_follows_a_deploy_file_and_needs_neither_weights_nor_torch(tmp_path):
    (tmp_path / "deploy.yaml").write_text("base_config: voxcpm2\nlexicon: {SQL: sequel}")
    arguments = [
        "read",
        "(A man) Use SQL. [sigh] Go. <!-- so",
        "--deploy",
        str(tmp_path / "deploy.yaml"),
        "--json",
    ]
    script = f"import sys; sys.modules['torch'] = None; from legato.cli import app; app({arguments})"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    report = json.loads(done.stdout)
    assert [segment["text"] for segment in report["segments"]] == ["(A man)Use sequel. [sigh] Go."]
    assert report["dropped_chars"] == 7 and "7 characters are not spoken" in done.stderr


def test_what_a_server_would_refuse_is_refused():
    assert "only language" in refusal("read", "Hallo.", "--language", "de")
    assert "no voice 'nobody'" in refusal("read", "Hello.", "--voice", "nobody")
