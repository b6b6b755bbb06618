"""The registry entry of the fake model."""

from legato.contract.pipeline import Option, Pipeline

FAKE = Pipeline(
    name="fake",
    default_model="none",
    talker="tests.support.fake_model:FakeTalker",
    decoder="tests.support.fake_model:FakeDecoder",
    initial_chunk_frames=4,
    chunk_frames=10,
    left_context_frames=4,
    cpu_only=True,
    voices_are_models=True,
    options={
        "frames_per_step": Option(int, "the most that a talker step makes"),
        "talker_slots": Option(int, "segments that fit in the talker's memory"),
        "decoder_slots": Option(int, "segments that fit in the decoder's memory"),
        "invents_voice": Option(bool, "the capability of that name"),
        "step_s": Option(float, "how long a decoder step sleeps"),
    },
)
