"""What a deploy file gets for the keys that it leaves out."""

import pytest

from legato.deploy import load_deployment, load_plan
from legato.deploy.report import describe
from legato.models.registry import PIPELINES


@pytest.mark.parametrize("stages", ["", "stages:", "stages: []"])
@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_file_with_no_stages_gets_the_bundled_profile(write, pipeline, stages):
    assert load_plan(write(f"pipeline: {pipeline}\n{stages}")) == load_plan(pipeline)


def test_so_does_one_whose_pipeline_is_inferred_or_inherited(write):
    inferred = describe(load_deployment(write("model: IndexTeam/IndexTTS-2")))
    assert inferred["options"]["diffusion_steps"] == 12
    assert (inferred["profile"], inferred["pipeline_reason"]) == (
        "indextts2",
        "inferred from the model's name",
    )
    write("pipeline: voxcpm2", "base.yaml")
    assert load_plan(write("base_config: base.yaml")) == load_plan("voxcpm2")


@pytest.mark.parametrize("pipeline", [name for name in PIPELINES if name != "piper"])
def test_the_files_own_keys_beat_the_profile(write, pipeline):
    plan = load_plan(
        write(f"""
        pipeline: {pipeline}
        model: me/mine
        dtype: float32
        scheduling: fifo
        connectors: {{mine: {{extra: {{codec_chunk_frames: 40}}}}}}
        """)
    )
    assert (plan.model, plan.chunks.frames) == ("me/mine", 40)
    for stage in (plan.talker, plan.code2wav):
        assert (stage.settings.dtype, stage.settings.scheduling) == ("float32", "fifo")
    assert plan.talker.settings.memory_fraction == load_plan(pipeline).talker.settings.memory_fraction


def test_a_file_that_lists_stages_inherits_nothing_and_its_rows_are_auto(write):
    stages = "stages: [{stage_id: 0}, {stage_id: 1, max_num_seqs: 3}]"
    plan = load_plan(write(f"pipeline: indextts2\n{stages}"))
    talker, code2wav = plan.talker.settings, plan.code2wav.settings
    assert (talker.auto_max_num_seqs, code2wav.auto_max_num_seqs, code2wav.max_num_seqs) == (True, False, 3)
    assert talker.options == {}
    assert load_plan(write(f"pipeline: piper\n{stages}")).talker.settings.max_num_seqs == 8
