"""`legato check` finds what would otherwise fail at start-up, or at the first request."""

import json
import re

import pytest

from legato.deploy import load_plan
from legato.errors import ConfigurationError
from legato.models.registry import PIPELINES
from tests.support.command import invoke, refusal

CLONING = [name for name in PIPELINES if name not in ("piper", "kokoro")]
SPEAKERS = {
    "num_symbols": 1,
    "num_speakers": 2,
    "speaker_id_map": {"Ann": 0, "bob": 1},
    "audio": {"sample_rate": 22_050},
    "espeak": {"voice": "en-us"},
    "phoneme_id_map": {},
}


def check(*arguments):
    return json.loads(invoke("check", "--json", *arguments)[0])


def assert_refused(message, *arguments):
    assert re.search(message, invoke("check", *arguments, status=1)[1])


@pytest.fixture
def duet(write):
    """The path of a Piper model with two speakers. Its weights are empty, since nothing may read them."""
    write(json.dumps(SPEAKERS), "duet/duet.onnx.json")
    return write("", "duet/duet.onnx")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("default_voice: nobody", r":2: default_voice: there is no voice 'nobody'; choose from Ann, bob"),
        ("default_voice: alloy", "there is no voice 'alloy'"),
        ("voice_aliases: {alloy: anne}", r"voice_aliases\.alloy: .* did you mean 'Ann'"),
        ("voice_aliases: {a: bob, b: a}", r"voice_aliases\.b: there is no voice 'a'"),
        ("default_voice: a\nvoice_aliases: {a: bob}", "default_voice: there is no voice 'a'"),
    ],
)
def test_a_name_that_can_never_be_a_voice_is_refused(write, duet, keys, message):
    assert_refused(message, write(f"pipeline: piper\n{keys}"), "--model", duet)


def test_built_in_further_and_default_voices_pass_in_any_case(write, duet):
    path = write(f"""
        pipeline: piper
        model: {duet}
        voices: {{Sam: en_US-john-medium}}
        default_voice: ANN
        voice_aliases: {{a: sam, b: Bob, c: default, d: alloy, e: ""}}
        """)
    assert check(path)["warnings"] == []


def test_a_catalogue_voice_is_checked_by_its_description_alone(write, hub):
    file = "en/en_US/duet/medium/en_US-duet-medium.onnx"
    hub.publish("rhasspy/piper-voices", {file: b"weights", f"{file}.json": json.dumps(SPEAKERS).encode()})
    assert_refused("choose from Ann, bob", write("model: en_US-duet-medium\ndefault_voice: nobody"))
    assert hub.downloaded == [f"{file}.json"]
    hub.go_offline()
    (warning,) = check(write("model: en_US-other-medium\ndefault_voice: nobody"))["warnings"]
    assert "'nobody' can only be checked at start-up" in warning


def test_a_voice_that_may_be_stored_later_is_a_warning(write):
    path = write("pipeline: cosyvoice3\ndefault_voice: narrator\nvoice_aliases: {alloy: anna, ash: default}")
    first, second = invoke("check", path)[1].splitlines()
    assert first.startswith(f"Warning: {path}:2: default_voice: 'narrator' must be a shared voice")
    assert "voice_aliases.alloy: 'anna'" in second


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_missing_or_empty_folder_is_refused(write, tmp_path, pipeline):
    path = write(f"pipeline: {pipeline}\nmodel: ./weights")
    assert_refused(r"weights' is (not|neither) .*a folder", path)
    (tmp_path / "weights").mkdir()
    assert_refused(r"weights' (lacks|holds no)", path)
    assert load_plan(path), "a gateway reads the file on a machine that need not have the weights"


def test_so_is_a_further_voices_file(write):
    assert "gone.onnx' is not a file" in refusal(
        "check", write("pipeline: piper\nvoices: {sam: ./gone.onnx}")
    )


@pytest.mark.parametrize("command", [["check", "piper"], ["check", "voxcpm2"], ["read", "Hello."]])
def test_a_path_that_cannot_be_looked_at_is_refused(command):
    assert "cannot look for the model" in refusal(*command, "--model", "~no-such-user/voice")


def test_a_mistyped_relative_path_that_reads_as_a_hub_id_is_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert check("voxcpm2", "--model", "models/vox")["warnings"] == []
    (tmp_path / "models").mkdir()
    assert "no folder 'models/vox'" in check("voxcpm2", "--model", "models/vox")["warnings"][0]


@pytest.mark.parametrize("owner", CLONING)
def test_a_checkpoint_passes_under_its_own_pipeline_and_is_named_under_another(tiny_checkpoint, owner):
    folder = tiny_checkpoint(owner)
    assert {part["download_bytes"] for part in check(owner, "--model", folder)["weights"]} == {0}
    for other in PIPELINES.values():
        if other.talker != PIPELINES[owner].talker:  # one loader serves both of Ming's checkpoints
            assert_refused(f"checkpoint of .*{owner}.* is {other.name};", other.name, "--model", folder)


@pytest.mark.parametrize(
    "model",
    [
        "IndexTeam/IndexTTS-2.5",
        "someone/indextts2_5-int8@main",
        "IndexTeam/IndexTTS-1.5",
        "FunAudioLLM/CosyVoice2-0.5B",
        "FunAudioLLM/CosyVoice-300M-SFT",
        "openbmb/VoxCPM1.5",
        "openbmb/VoxCPM-0.5B",
    ],
)
def test_another_version_of_a_model_is_refused_by_name(model):
    for deploy in (None, "indextts2"):
        with pytest.raises(ConfigurationError, match="another model and is not supported"):
            load_plan(deploy, model=model)


@pytest.mark.parametrize("model", ["me/IndexTTS-2-5k-steps", "me/CosyVoice3-2512", "me/VoxCPM2-1.5h"])
def test_a_fine_tune_is_not_taken_for_one(model):
    assert load_plan(model=model).model == model


def test_indextts_2_5_is_refused_by_its_files(write, tmp_path):
    for file in (*PIPELINES["indextts2"].files, "codec.pth"):
        write("", f"weights/{file}")
    assert_refused(r"is IndexTTS-2\.5", "indextts2", "--model", tmp_path / "weights")


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_every_profile_states_its_download_and_licence(pipeline):
    for part in check(pipeline)["weights"]:
        assert part["download_bytes"] > 10_000_000 and part["licence"] != "not known"
    assert check(pipeline, "--model", "me/mine")["weights"][0]["download_bytes"] is None


def test_indextts2_states_its_non_commercial_part():
    lines = [" ".join(line.split()) for line in invoke("check", "indextts2")[0].decode().splitlines()]
    assert (
        "amphion/MaskGCT@265c6ce a download of about 177 MB; licence: CC BY-NC 4.0, NON-COMMERCIAL" in lines
    )
    assert "in all a download of about 8.9 GB" in lines
