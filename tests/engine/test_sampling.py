import numpy as np
import pytest
import torch
import transformers

from legato.engine.sampling import Sampler, draw_key, penalise_repeats

DRAWS = 20_000
LOGITS = 1.5 * torch.randn(1, 40, generator=torch.Generator().manual_seed(0))
KEYS = torch.from_numpy(np.array([draw_key(seed, index) for seed in range(100) for index in range(200)]))


@pytest.mark.parametrize(
    ("top_k", "top_p", "temperature"),
    [(-1, 1.0, 1.0), (5, 1.0, 1.0), (-1, 0.7, 1.5), (12, 0.8, 0.8), (99, 0.01, 1.0)],
)
def test_draws_follow_the_distribution_that_transformers_leaves(top_k, top_p, temperature):
    expected = transformers.TopKLogitsWarper(top_k if top_k > 0 else 40)(None, LOGITS / temperature)
    expected = transformers.TopPLogitsWarper(top_p)(None, expected).softmax(-1)[0]
    drawn = Sampler(top_k, top_p, temperature)(LOGITS.expand(DRAWS, -1), KEYS).bincount(minlength=40) / DRAWS
    assert not drawn[expected == 0].any()
    assert (drawn - expected).abs().max() < 0.012


def test_a_draw_depends_on_its_key_and_not_on_its_row():
    logits, sampler = LOGITS.expand(50, -1), Sampler(top_k=30)
    assert sampler(logits, KEYS[:50].flip(0)).flip(0).tolist() == sampler(logits, KEYS[:50]).tolist()


def test_temperature_zero_is_greedy():
    assert Sampler(temperature=0)(LOGITS.expand(9, -1), KEYS[:9]).tolist() == [LOGITS.argmax()] * 9


def test_the_repetition_penalty_equals_transformers():
    seen = torch.tensor([[3, 3, 7, 0, 11, 3]])
    expected = transformers.RepetitionPenaltyLogitsProcessor(10.0)(seen, LOGITS.clone())
    torch.testing.assert_close(penalise_repeats(LOGITS, seen, 10.0), expected)
