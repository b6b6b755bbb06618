import pytest
import torch

from legato.nn.kernels.routing import ChooseExperts, MixExperts, SortByExpert
from tests.support.kernels import check_values

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("rescale", [False, True])
@pytest.mark.parametrize(("tokens", "experts", "top"), [(1, 64, 6), (19, 5, 2)])
def test_choosing_breaks_ties_towards_the_first_expert(tokens, experts, top, rescale):
    def reference(logits):
        chosen = torch.tensor(
            [sorted(range(experts), key=lambda e: -row[e])[:top] for row in logits.tolist()]
        )
        shares = logits.softmax(-1).gather(-1, chosen)
        return shares / shares.sum(-1, keepdim=True) if rescale else shares, chosen

    op = ChooseExperts(experts, top, rescale=rescale)
    check_values(op, lambda draw: ((2 * draw(tokens, experts)).round(),), reference)


def test_a_token_that_overflowed_chooses_distinct_experts_that_exist():
    logits = torch.tensor([[torch.nan] * 5, [-torch.inf] * 5, [0, torch.inf, torch.nan, 1, -torch.inf]])
    _, chosen = ChooseExperts(5, 3, rescale=True).triton_form(logits)
    assert all(len(set(row) & set(range(5))) == 3 for row in chosen.tolist())


@pytest.mark.parametrize("tokens", [1, 700])
def test_sorting_skips_idle_experts(tokens):
    def reference(chosen):
        flat = chosen.flatten().tolist()
        order = torch.tensor(sorted(range(len(flat)), key=flat.__getitem__))
        ends = torch.tensor([sum(expert <= last for expert in flat) for last in range(12)])
        return order // 3, order.argsort().view_as(chosen), ends

    check_values(
        SortByExpert(12, 3), lambda draw: (2 * draw(tokens, 5).float().topk(3).indices + 1,), reference
    )


@pytest.mark.parametrize(("tokens", "width"), [(1, 1100), (9, 40)])
def test_mixing(tokens, width):
    def arguments(draw):
        rows = draw.permutation(3 * tokens).view(tokens, 3)
        return draw(tokens, width), draw(3 * tokens, width), rows, draw(tokens, 3, dtype=torch.float32)

    def reference(base, outputs, rows, shares):
        return base + torch.einsum("tk,tkw->tw", shares.double(), outputs[rows])

    check_values(MixExperts(width, 3), arguments, reference)
