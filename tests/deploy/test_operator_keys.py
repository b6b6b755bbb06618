"""`voices`, `api_keys`, and what may change without a restart."""

import json

import pytest

from legato.deploy import load_deployment, load_plan
from legato.deploy.plan import ApiKey, VoiceModel
from legato.deploy.reload import check_reload
from legato.deploy.report import describe, render
from legato.errors import ConfigurationError

BASE = "base_config: piper\n"


def fault(path):
    with pytest.raises(ConfigurationError) as raised:
        load_plan(path)
    return raised.value.message


def test_voices_are_a_name_or_a_map(write, tmp_path):
    path = write(BASE + "voices: {sam: en_US-john-medium, Cori: {model: ./cori.onnx, gain: 2}}")
    assert load_plan(path).voices == {
        "sam": VoiceModel("en_US-john-medium"),
        "Cori": VoiceModel(str(tmp_path / "cori.onnx"), {"gain": 2}),
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BASE + "voices: {sam: {model: a, gian: 2}}", "voices.sam.gian: unknown key; did you mean 'gain'"),
        (BASE + "voices: {sam: {gain: 2}}", "voices.sam: names no model"),
        (BASE + "voices:\n  sam:", "voices.sam: names no model"),
        (BASE + "voices: {sam: a, Sam: b}", "voices.Sam: that name is taken"),
        (BASE + "voices: [a]", "voices: must be a map"),
        ("pipeline: voxcpm2\nvoices: {sam: a}", "legato voices add"),
    ],
)
def test_a_bad_voice_is_named(write, text, expected):
    assert expected in fault(write(text))


def test_keys_are_read_and_never_shown(write, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "s3cret-a\n")
    path = write(BASE + 'api_keys: {acme: {key: "${oc.env:ACME_KEY}", max_streams: 20}, bo: s3cret-b}')
    deployment = load_deployment(path)
    assert deployment.plan.api_keys == {"acme": ApiKey("s3cret-a", 20), "bo": ApiKey("s3cret-b")}
    report = describe(deployment)
    assert report["api_keys"] == {"acme": {"max_streams": 20}, "bo": {"max_streams": None}}
    assert "s3cret" not in json.dumps(report) + render(report) + repr(deployment.plan)


@pytest.mark.parametrize(
    "keys",
    [
        "s3cret",
        "[s3cret]",
        "{s3cret}",
        "{acme:s3cret}",
        "{acme: {key:s3cret}}",
        "{acme: {kye: s3cret}}",
        "{acme: {key: [s3cret]}}",
        "{acme: {key: 's3cret é'}}",
        "{acme: {key: ''}}",
        "{acme: {max_streams: 2}}",
        "{acme: {key: a, max_streams: s3cret}}",
        "{acme: s3cret, bo: s3cret}",
    ],
)
def test_a_slip_is_refused_without_showing_the_key(write, keys):
    message = fault(write(f"{BASE}api_keys: {keys}"))
    assert ":2: api_keys" in message and "s3cret" not in message


def test_the_gateways_own_keys_need_no_restart(write):
    changed = (
        "voices: {a: b}\napi_keys: {a: b}\nlexicon: {a: b}\npauses: {sentence_s: 1}\nlimits: {max_voices: 1}"
    )
    old, new = load_plan(write(BASE)), load_plan(write(BASE + changed))
    assert old != new
    assert check_reload(old, new) is None


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("model: en_US-john-medium", "model"),
        ("voices_dir: elsewhere", "voices_dir"),
        ("stages: [{stage_id: 1, max_num_seqs: 3}]", "stage 1's max_num_seqs"),
        ("stages: [{stage_id: 0, num_replicas: 2}]", "stage 0's num_replicas"),
        ("stages: [{stage_id: 0, env: {HF_TOKEN: s3cret}}]", "stage 0's env"),
    ],
)
def test_any_other_change_is_refused_by_name(write, change, named):
    with pytest.raises(ConfigurationError, match=f"^changing {named} needs a restart$"):
        check_reload(load_plan(write(BASE)), load_plan(write(BASE + change)))
