import json
import subprocess
import sys

from tests.support.command import legato, refusal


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
    report = json.loads(legato("check", "--deploy-config", omni("cosyvoice3"), "--json", *flags)[0])
    assert (report["pipeline"], report["model"], report["async_chunk"]) == ("cosyvoice3", "a/b", False)
    assert [(s["stage_id"], s["devices"]) for s in report["stages"]] == [(0, ["cpu"]), (1, ["cpu", "cpu"])]
    key = next(key for key in report["keys"] if key["key"] == "stages[0].devices")
    assert (key["line"], key["status"], key["effect"]) == (48, "no_effect", "replaced by --device")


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
    lines = [" ".join(line.split()) for line in legato("check", path)[0].decode().splitlines()]
    assert "engine vllm (tensor_parallel_size is above 1, which only vLLM can do)" in lines
    assert {"engine_args.moe_backend triton", "engine_args.async_scheduling false", "env HF_TOKEN"} <= set(
        lines
    )
    assert any(line.startswith("stages[0].async_scheduling overridden with False: ") for line in lines)
    assert not any("s3cret" in line for line in lines)


def test_a_mistake_is_one_line(write):
    path = write("pipeline: piper\nchunkng: fixed")
    assert f"{path}:2: chunkng: unknown key; did you mean 'chunking'?" in refusal("check", path)


def test_resolving_imports_nothing_that_a_bare_install_lacks():
    script = "import sys, legato.deploy.report; print({'numpy', 'torch', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
