import json

from tests.support.command import legato, refusal


def test_piper_passes_in_both_modes(tmp_path):
    output, _ = legato("verify", "--sentences", 2, "--compare-modes", "--json", "--save-audio", tmp_path)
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


def test_random_weights_run_through_and_fail(tiny_checkpoint):
    model = ["cosyvoice3", "--model", tiny_checkpoint("cosyvoice3"), "--device", "cpu"]
    output, notes = legato("verify", *model, "--sentences", 1, status=1)
    assert "making a clip with Piper" in notes
    assert b"FAILED alone: the word error rate" in output


def test_a_bad_deploy_file_fails_before_anything_is_loaded(tmp_path):
    assert "missing.yaml" in refusal("verify", tmp_path / "missing.yaml")
