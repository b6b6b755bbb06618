"""Ming's MoE split over two worker processes."""

import multiprocessing

import pytest

from tests.support.servers import wait_for
from tests.support.talking import talk, talk_alone
from tests.vllm_engine.talkers import assert_same, load_talker, requests_for

pytestmark = pytest.mark.vllm


def test_two_workers_equal_the_native_engine_and_the_death_of_one_fails_the_step(tiny_checkpoint):
    folder = tiny_checkpoint("ming_tts_moe")
    native = load_talker("ming_tts_moe", folder, "native")
    requests = requests_for(native, 3)
    others = set(multiprocessing.active_children())
    vllm = load_talker("ming_tts_moe", folder, "vllm", tensor_parallel_size=2)
    try:
        workers = set(multiprocessing.active_children()) - others
        assert len(workers) == 2
        for (frames, _), one in zip(talk(vllm, requests, stagger=2), requests, strict=True):
            assert_same(frames, talk_alone(native, one))

        slot = vllm.open(vllm.prompt(requests[0]))
        vllm.step([(slot, 1)])
        victim = workers.pop()
        victim.kill()
        victim.join()
        # Not a LegatoError, which would fail one stream and leave the replica healthy.
        with pytest.raises(RuntimeError):
            vllm.step([(slot, 1)])
        vllm.close(slot)
    finally:
        vllm.shutdown()
    # After a death vLLM's own monitor thread does the shutting down, and `shutdown` does not wait for it.
    wait_for(lambda: set(multiprocessing.active_children()) == others, "the other worker to end", 60)
