"""Each mistake names its file, line and key, and the likely fix."""

import contextlib
import random

import pytest

from legato.deploy import load_plan
from legato.deploy.bundle import bundled_profiles
from legato.errors import ConfigurationError

GOOD = """\
pipeline: cosyvoice3
connectors:
  link:
    name: SharedMemoryConnector
    extra:
      codec_chunk_frames: 15
stages:
  - stage_id: 0
    max_num_seqs: 8
    output_connectors:
      to_stage_1: link
  - stage_id: 1
    devices: "0"
"""
SEQS, DEVICES, PIPELINE = "max_num_seqs: 8", 'devices: "0"', "pipeline: cosyvoice3"


def fault(*args, **flags):
    with pytest.raises(ConfigurationError) as raised:
        load_plan(*args, **flags)
    return raised.value.message


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (SEQS, "max_num_seq: 8", "9: stages[0].max_num_seq: unknown key; did you mean 'max_num_seqs'?"),
        (SEQS, "cpu_offload_gb: 8", "9: stages[0].cpu_offload_gb: unknown key; an option of the engine"),
        (
            SEQS,
            "max_num_seqs: many",
            "9: stages[0].max_num_seqs: must be a whole number, or auto, not 'many'",
        ),
        (SEQS, "max_num_seqs: true", "9: stages[0].max_num_seqs: must be a whole number"),
        (SEQS, "max_num_seqs: 0", "9: stages[0].max_num_seqs: must be greater than or equal to 1"),
        (SEQS, "gpu_memory_utilization: 40", "9: stages[0].gpu_memory_utilization: must be less than"),
        (SEQS, "gpu_memory_utilization: nan", "9: stages[0].gpu_memory_utilization: must be"),
        (SEQS, "dtype: bfloat", "9: stages[0].dtype: unknown value 'bfloat'; did you mean 'bfloat16'?"),
        (SEQS, "default_sampling_params: {topk: 1}", "9: stages[0].default_sampling_params.topk: unknown"),
        (SEQS, "hf_overrides: {zzz: 1}", "9: stages[0].hf_overrides.zzz: cosyvoice3 has no such option"),
        (SEQS, "async_chunk: false", "9: stages[0].async_chunk: both stages must agree"),
        (SEQS, "stage_id: 0", "9: stage_id: already set on line 8"),
        (SEQS, "dtype: !!python/name:os.getcwd", "9: the YAML tag"),
        (SEQS, "dtype: ${pipelin}", "9: stages[0].dtype: ${pipelin} names no key of this file; did you mean"),
        (SEQS, "dtype: ${.dtype}", "9: stages[0].dtype: its `${...}` leads back to itself"),
        (SEQS, "dtype: ${stages}", "9: stages[0].dtype: its `${...}` leads back to itself"),
        (SEQS, "dtype: ${oc.env:LEGATO_UNSET}", "9: stages[0].dtype: the variable LEGATO_UNSET is not set"),
        (SEQS, 'dtype: "auto', "not valid YAML"),
        (
            f"    {SEQS}",
            f"\t{SEQS}",
            "9: not valid YAML (found character '\\t' that cannot start any token); use",
        ),
        (DEVICES, "devices: gpu", "13: stages[1].devices: must be cpu, or GPU indexes"),
        (DEVICES, "devices: 0,1,2", "13: stages[1].devices: lists 3 GPUs, but num_replicas is 1"),
        (DEVICES, "engine: vllm", "13: stages[1].engine: only the talker can run on vLLM"),
        ("stage_id: 1", "stage_id: 2", "12: stages[1].stage_id: no such stage"),
        ("stage_id: 1", "stage_id: 0", "12: stages[1].stage_id: stage 0 is already on line 8"),
        ("stage_id: 1", "stageid: 1", "12: stages[1].stageid: unknown key; did you mean 'stage_id'?"),
        ("1: link", "1: lnk", "11: stages[0].output_connectors.to_stage_1: there is no connector 'lnk'; did"),
        ("to_stage_1", "to_stage_2", "11: stages[0].output_connectors.to_stage_2: leads to no stage"),
        (
            "codec_chunk_frames",
            "codec_chunk_frame",
            "6: connectors.link.extra.codec_chunk_frame: unknown key",
        ),
        ("SharedMemoryConnector", "SharedMemConnector", "4: connectors.link.name: unknown value"),
        (PIPELINE, "pipeline: cosyvoice", "1: pipeline: unknown pipeline 'cosyvoice'; did you mean"),
        (PIPELINE, "pipline: cosyvoice3", "1: pipline: unknown key; did you mean 'pipeline'?"),
        (PIPELINE, "max_num_seqs: 1", "1: max_num_seqs: unknown key; it belongs in a stage"),
        (PIPELINE, "async_chunk: true", "1: names no pipeline; add `pipeline:`"),
        (PIPELINE, "stage_args: [1]", "1: stage_args: this is vLLM-Omni's old layout"),
        (PIPELINE, "base_config: gone.yaml", "1: base_config: '"),
        (PIPELINE, "base_config: deploy.yaml", "1: base_config: the files inherit from each other"),
        (PIPELINE, "x-loop: &a [*a]", "1: the alias *a must come after"),
    ],
)
def test_mistake(write, old, new, expected):
    path = write(GOOD.replace(old, new))
    message = fault(path)
    assert message.startswith(f"{path}:") and expected in message


def test_fault_in_a_base_file_names_that_file(write):
    base = write(GOOD.replace(SEQS, "max_num_seqs: -1"), "base.yaml")
    assert fault(write("base_config: base.yaml")).startswith(f"{base}:9: stages[0].max_num_seqs")


@pytest.mark.parametrize(
    ("pipeline", "keys", "expected"),
    [
        ("voxcpm2", '"engine": "vllm"', "0.engine: voxcpm2 runs on the native engine only"),
        ("voxcpm2", '"tensor_parallel_size": 2', "set it to 1, and use more devices through num_replicas"),
        ("ming_tts", '"engine": "native", "tensor_parallel_size": 2', "set it to 1, or set `engine: vllm`"),
        ("indextts2", '"hf_overrides": {"difusion_steps": 2}', "did you mean 'diffusion_steps'?"),
        ("indextts2", '"hf_overrides": {"diffusion_steps": 0}', "must be greater than or equal to 1"),
        ("piper", '}, "2": {', "2: no such stage"),
        ("piper", "oops", "not valid JSON"),
    ],
)
def test_bad_overrides(pipeline, keys, expected):
    message = fault(pipeline, stage_overrides=f'{{"0": {{{keys}}}}}')
    assert message.startswith("--stage-overrides: ") and expected in message


def test_bad_flags_and_paths(tmp_path):
    assert "did you mean 'piper'?" in fault("pipr")
    assert "neither a deploy file nor a bundled profile" in fault(str(tmp_path))
    assert fault("piper", device="tpu").startswith("--device: must be cpu")
    assert "CPU only" in fault("piper", device="cuda:0")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "is empty"),
        (b"- a\n- b", "must be a map"),
        (b"pipeline: piper\n---\npipeline: piper", "a second YAML document"),
        (b"pipeline: piper\nmodel: caf\xe9", ":2: not UTF-8"),
        (b"pipeline: piper\n\x00", ":2: holds a control character"),
        (b'pipeline: piper\nmodel: "\\ud83d"', ":2: holds half of a character"),
        (b"a: " + b"[" * 5000, "levels deep"),
        (b"#" * (1 << 20) + b"\npipeline: piper", "larger than the limit of 1,048,576 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_not_a_deploy_file(write, content, expected):
    assert expected in fault(write(content))


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ("x-{n}: &a{n} [*a{m}, *a{m}, *a{m}, *a{m}]", "aliases are"),
        ("x-{n}: " + "${{x-{m}}}" * 4, "`${...}` are"),
    ],
)
def test_size_limit_counts_expansion(write, level, expected):
    levels = [level.format(n=n, m=n - 1) for n in range(1, 20)]
    assert f"once its {expected} expanded" in fault(write("\n".join([f"x-0: &a0 {'a' * 99}", *levels])))


def test_size_limit_is_a_setting(write, monkeypatch):
    monkeypatch.setenv("LEGATO_MAX_DEPLOY_BYTES", "20")
    assert "limit of 20 bytes" in fault(write(GOOD))


def test_no_edit_of_a_profile_gives_another_kind_of_error(write):
    rng = random.Random(0)
    values = ["", "[]", "{}", "[[1]]", "{a: {b: 1}}", "-1", "1e999", "x", "''", "${stages}", "[{a: 1}]", "~x"]
    profiles = [path.read_text().splitlines() for path in bundled_profiles().values()]
    for _ in range(300):
        lines = [line for line in rng.choice(profiles) if ":" in line and "#" not in line]
        row = rng.randrange(len(lines))
        key = lines[row].partition(":")[0]
        depth = len(key) - len(key.lstrip(" -"))
        while row + 1 < len(lines) and lines[row + 1].startswith(" " * (depth + 1)):
            del lines[row + 1]
        lines[row] = f"{key}: {rng.choice(values)}"
        with contextlib.suppress(ConfigurationError):
            assert load_plan(write("\n".join(lines))).chunks.frames >= 1
