import json

import pytest

from legato import Reference
from legato.verify.features import FEATURES
from tests.support.command import invoke, refusal
from tests.support.deployments import deploy_file, voice_clip


@pytest.mark.slow
def test_piper_passes_in_both_modes(tmp_path):
    output, _ = invoke("verify", "--sentences", 2, "--compare-modes", "--json", "--save-audio", tmp_path)
    report = json.loads(output)
    assert (report["pipeline"], report["passed"]) == ("piper", True)
    assert {score["name"]: score["same_audio"] for score in report["passes"]} == {
        "alone": 2,
        "batched": 2,
        "whole": 2,
    }
    assert "kitchen window" in report["passes"][0]["sentences"][0]["heard"]
    assert all(score["first_audio_s"] > 0 < score["real_time_factor"] for score in report["passes"])
    assert len(list(tmp_path.glob("*.wav"))) == 6


@pytest.mark.slow
def test_random_weights_run_through_and_fail(tiny_checkpoint, tmp_path):
    short = deploy_file(tmp_path, "cosyvoice3", stage={"default_sampling_params": {"max_tokens": 25}})
    model = [short, "--model", tiny_checkpoint("cosyvoice3"), "--device", "cpu"]
    output, notes = invoke("verify", *model, "--sentences", 1, "--no-features", status=1)
    assert "making a clip with Piper" in notes
    assert b"FAILED alone: the word error rate" in output


@pytest.mark.slow
def test_every_feature_of_a_model_is_tried_and_kept(tiny_checkpoint, tmp_path, monkeypatch):
    # The test above has the real Whisper and Piper's real clips, which take most of the time.
    monkeypatch.setattr("legato.verify.whisper.Transcriber.transcribe", lambda *_: "Noise.")
    clips = [Reference(voice_clip(number, 1.0), "A voice.") for number in (0, 1)]
    monkeypatch.setattr("legato.verify.speaking.piper_references", lambda: clips)
    model = ["ming_tts", "--model", tiny_checkpoint("ming_tts"), "--device", "cpu"]
    output, _ = invoke("verify", *model, "--sentences", 1, "--json", "--save-audio", tmp_path, status=1)
    features = {feature["name"]: feature for feature in json.loads(output)["features"]}
    assert list(features) == [feature.name for feature in FEATURES["ming_tts"]]
    assert all((tmp_path / f"{name}.wav").exists() for name in features)
    assert [name for name, feature in features.items() if not feature["fault"]] == ["music"]


def test_a_bad_deploy_file_fails_before_anything_is_loaded(tmp_path):
    assert "missing.yaml" in refusal("verify", tmp_path / "missing.yaml")
