import json
import subprocess
import sys
from pathlib import Path

import pytest

from legato.deploy import load_deployment
from legato.deploy.report import describe
from tests.support.command import invoke, legato, refusal


def test_json_holds_the_plan_and_every_flag_shapes_it(omni):
    flags = [
        "--device",
        "cpu",
        "--model",
        "a/b",
        "--no-async-chunk",
        "--stage-overrides",
        '{"1": {"num_replicas": 2}}',
    ]
    report = json.loads(invoke("check", "--deploy-config", omni("cosyvoice3"), "--json", *flags)[0])
    assert (report["pipeline"], report["model"], report["async_chunk"]) == ("cosyvoice3", "a/b", False)
    assert [(s["stage_id"], s["devices"]) for s in report["stages"]] == [(0, ["cpu"]), (1, ["cpu", "cpu"])]
    key = next(key for key in report["keys"] if key["key"] == "stages[0].devices")
    line = Path(omni("cosyvoice3")).read_text().splitlines().index('    devices: "0"') + 1
    assert (key["line"], key["status"], key["effect"]) == (line, "no_effect", "replaced by --device")


def test_text_shows_the_engine_why_and_its_arguments(write):
    path = write("""
        pipeline: ming_tts_moe
        stages:
          - stage_id: 0
            tensor_parallel_size: 2
            moe_backend: triton
            async_scheduling: true
            env: {HF_TOKEN: s3cret}
    """)
    lines = [" ".join(line.split()) for line in invoke("check", path)[0].decode().splitlines()]
    assert "engine vllm (tensor_parallel_size is above 1, which only vLLM can do)" in lines
    assert {"engine_args.moe_backend triton", "engine_args.async_scheduling false", "env HF_TOKEN"} <= set(
        lines
    )
    assert any(line.startswith("stages[0].async_scheduling overridden with False: ") for line in lines)
    assert not any("s3cret" in line for line in lines)


def test_a_mistake_is_one_line(write):
    path = write("pipeline: piper\nchunkng: fixed")
    assert f"{path}:2: chunkng: unknown key; did you mean 'chunking'?" in refusal("check", path, run=legato)


def test_resolving_imports_nothing_that_a_bare_install_lacks():
    script = "import sys, legato.deploy.report; print({'numpy', 'torch', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def effects(path):
    report = describe(load_deployment(path))
    return report, {key["key"]: (key["status"], key["effect"]) for key in report["keys"]}


def test_keys_of_newer_vllm_omni_files_load_with_no_effect(write):
    _, keys = effects(
        write("pipeline: cosyvoice3\ncuda_mps: true\nstages: [{stage_id: 0, model_runner: v2}]")
    )
    assert keys["cuda_mps"][0] == keys["stages[0].model_runner"][0] == "no_effect"


@pytest.mark.parametrize("name", ["indextts2_5", "indextts2.5", "cosyvoice2", "qwen3_tts"])
def test_another_model_is_not_taken_for_a_slip(write, name):
    message = refusal("check", write(f"pipeline: {name}"))
    assert "is not supported" in message and "did you mean" not in message


def test_auto_rows_reach_both_stages_and_never_vllm(write):
    report, _ = effects(
        write("pipeline: voxcpm2\nstages: [{stage_id: 0, max_num_seqs: Auto, kernels: torch}]")
    )
    assert [(s["auto_max_num_seqs"], s["kernels"]) for s in report["stages"]] == [(True, "torch")] * 2
    report, _ = effects(
        write("pipeline: ming_tts\nstages: [{stage_id: 0, max_num_seqs: auto, engine: vllm}]")
    )
    assert isinstance(report["stages"][0]["engine_args"]["max_num_seqs"], int)


def test_the_lexicon_and_pauses(write):
    report, _ = effects(
        write('pipeline: piper\nlexicon: {Nike: "/ˈnaɪki/", 404: not found}\npauses: {sentence_s: 0}')
    )
    assert report["lexicon"] == {"Nike": "/ˈnaɪki/", "404": "not found"}
    assert report["pauses"] == {"sentence_s": 0, "paragraph_s": None}
    assert "lexicon.Nike: IPA needs a slash" in refusal(
        "check", write("pipeline: piper\nlexicon: {Nike: /nai}")
    )
    assert "did you mean 'sentence_s'" in refusal("check", write("pipeline: piper\npauses: {sentence: 1}"))
