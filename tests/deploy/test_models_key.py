"""The deploy keys `models` and `overflow`."""

import json

import pytest

from legato.deploy import load_deployment, load_plan
from legato.deploy.placement import overbooked_gpus
from legato.deploy.plan import Overflow
from legato.deploy.reload import check_reload
from legato.deploy.report import describe, render
from legato.deploy.voice_names import check_voice_names
from legato.errors import ConfigurationError

FIRST = "pipeline: cosyvoice3\n"


def test_a_model_is_a_profile_a_file_or_the_keys_of_a_file(write, tmp_path):
    write("pipeline: voxcpm2\nmodel: ./weights\nlimits: {max_voices: 1}\nlexicon: {a: own}", "more/vox.yaml")
    path = write("""
        pipeline: cosyvoice3
        limits: {max_voices: 7}
        lexicon: {a: main, b: main}
        api_keys: {acme: s3cret}
        default_voice: narrator
        models:
          quick: piper
          studio: ./more/vox.yaml
          Calm: {base_config: piper, voices: {sam: john}, stages: [{stage_id: 1, num_replicas: 2}]}
        overflow: {to: calm, voices: {Anna: sam}}
    """)
    file = load_deployment(path)
    first, quick, studio, calm = file.plan.served
    assert [plan.name for plan in first.served] == ["cosyvoice3", "quick", "studio", "Calm"]
    assert (quick.talker, quick.chunks) == (load_plan("piper").talker, load_plan("piper").chunks)
    assert studio.model == str(tmp_path / "more/weights")
    assert (len(calm.code2wav.devices), list(calm.voices)) == (2, ["sam"])
    assert (studio.limits.max_voices, studio.lexicon) == (7, {"a": "own", "b": "main"})
    assert quick.default_voice == ""
    assert first.overflow == Overflow("Calm", {"anna": "sam"})
    report = describe(file)
    keys = {key["key"]: key["status"] for key in report["models"]["studio"]["keys"]}
    assert (keys["limits.max_voices"], keys["lexicon.a"]) == ("no_effect", "applied")
    assert "Plan of models.Calm" in render(report)
    assert "s3cret" not in json.dumps(report) + render(report)


def test_a_key_under_models_beats_any_other_name(write):
    plan = load_plan(write(FIRST + "models: {a: {pipeline: piper, model_aliases: [tts-1]}, piper: voxcpm2}"))
    chosen = [plan.find_model(name).name for name in ("CosyVoice3", plan.model, "piper", "tts-1", "voxcpm2")]
    assert chosen == ["cosyvoice3", "cosyvoice3", "piper", "a", "piper"]
    assert plan.find_model("") is None


def test_a_further_models_keys_do_not_decide_the_first_pipeline(write):
    more = "models: {b: {pipeline: indextts2, stages: [{stage_id: 0, hf_overrides: {diffusion_steps: 9}}]}}"
    assert load_plan(write(f"model: en_US-john-medium\n{more}")).pipeline == "piper"


@pytest.mark.parametrize(("device", "expected"), [("cpu", "cpu"), ("cuda:1", "cuda:1")])
def test_the_device_flag_moves_every_model_that_can_move(write, device, expected):
    plan = load_plan(write("pipeline: piper\nmodels: {a: voxcpm2, b: piper}"), device=device)
    assert [one.talker.devices for one in plan.served] == [("cpu",), (expected,), ("cpu",)]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("models: {a: pipr}", ":2: models.a: '.*pipr' is neither .* did you mean 'piper'"),
        ("models: {a: }", "models.a: names no model"),
        ("models: {a: [piper]}", "models.a: must be a map"),
        ("models: [piper]", "models: must be a map"),
        ("models: {a: {pipeline: piper, voice: x}}", "models.a.voice: unknown key"),
        ("models: {'a b': piper}", "a model's name is at most"),
        ("models: {a: piper, A: piper}", "models.A: that name is taken"),
        ("models: {CosyVoice3: piper}", "that name is taken"),
        ("models: {a: deploy.yaml}", "models: belongs at the top"),
        ("models: {a: {base_config: deploy.yaml}}", "belongs at the top|inherit from each other"),
        ("models: {a: {pipeline: piper, api_keys: {k: s}}}", "a key opens every model"),
        ("overflow: {to: cosyvoice3}", "no other model"),
        ("models: {quick: piper}\noverflow: {to: quik}", "overflow.to: .* did you mean 'quick'"),
        ("models: {quick: piper}\noverflow: {voices: {a: b}}", "overflow.to: must be given"),
        ("models: {quick: piper}\noverflow: quick", "overflow: must be a map"),
    ],
)
def test_a_mistake_is_named(write, keys, expected):
    with pytest.raises(ConfigurationError, match=expected):
        load_plan(write(FIRST + keys))


def test_check_finds_a_stand_in_voice_that_the_overflow_model_lacks(write, monkeypatch):
    monkeypatch.setattr("legato.deploy.voice_names.resolve", lambda _: lambda model: ("ljspeech",))
    text = FIRST + "voice_aliases: {nova: sam}\nmodels: {quick: {pipeline: piper, voices: {sam: x}}}\n"
    assert check_voice_names(load_deployment(write(text + "overflow: {to: quick, voices: [anna]}"))) == []
    with pytest.raises(ConfigurationError, match=r"overflow\.voices\.anna: there is no voice 'sammy'"):
        check_voice_names(load_deployment(write(text + "overflow: {to: quick, voices: {anna: sammy}}")))


def test_check_warns_of_a_gpu_that_is_promised_twice(write):
    assert overbooked_gpus(load_plan(write(FIRST + "models: {a: piper}"))) == []
    (warning,) = overbooked_gpus(load_plan(write(FIRST + "models: {a: cosyvoice3}")))
    assert "GPU 0" in warning


def test_a_models_voices_reload_and_its_stages_do_not(write):
    def reload(models):
        check_reload(old, load_plan(write(FIRST + models)))

    old = load_plan(write(FIRST + "models: {a: piper}"))
    reload("models: {a: {pipeline: piper, voices: {sam: x}}}\noverflow: {to: a}")
    with pytest.raises(ConfigurationError, match=r"changing model of models\.a needs"):
        reload("models: {a: {pipeline: piper, model: en_US-john-medium}}")
    with pytest.raises(ConfigurationError, match="the names under `models` needs"):
        reload("models: {b: piper}")
