import pytest
import torch

from legato.nn.graphs import Graphed
from legato.nn.noise import normal, uniform
from tests.support.graphs import imitated_graphs

SEEDS = torch.tensor([0, 1, 2, 2**63 - 1])[:, None]
POSITIONS = torch.arange(-2, 498)[None]


def test_a_draw_depends_only_on_its_seed_and_position():
    whole = normal(SEEDS, POSITIONS, 16)
    assert torch.equal(uniform(SEEDS[3], POSITIONS[0, 7], 5)[0], uniform(SEEDS, POSITIONS, 16)[3, 7, :5])
    torch.testing.assert_close(normal(SEEDS[1:2], POSITIONS[:, 40:43], 16), whole[1:2, 40:43])


def test_signed_tensor_arithmetic_gives_the_unsigned_hash():
    def mix(value):
        value %= 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        return (value ^ value >> 27) * 0x94D049BB133111EB % 2**64

    golden, seed, position = 0x9E3779B97F4A7C15, 2**63 - 5, 77
    key = mix(mix(seed + 3 * golden) + position * golden)
    expected = [((mix(key + column * golden) >> 41) + 0.5) / 2**23 for column in (1, 2, 3)]
    assert uniform(torch.tensor(seed), torch.tensor(position), 3, salt=2).tolist() == expected


def test_draws_are_normal_and_uncorrelated():
    draws = normal(SEEDS, POSITIONS, 100)
    moments = [draws.pow(power).mean().item() for power in (1, 2, 3, 4)]
    assert moments == pytest.approx([0, 1, 0, 3], abs=0.06)
    for neighbour in (*(draws.roll(1, axis) for axis in range(3)), normal(SEEDS, POSITIONS, 100, salt=1)):
        assert (draws * neighbour).mean().abs() < 0.01


def test_a_graph_can_hold_a_draw():
    with imitated_graphs():
        graphed = Graphed(lambda seeds, positions: normal(seeds, positions, 4), torch.device("cpu"))
    graphed(SEEDS, POSITIONS)
    assert torch.equal(graphed(SEEDS // 2, POSITIONS + 9), normal(SEEDS // 2, POSITIONS + 9, 4))


@pytest.mark.gpu
def test_a_gpu_draws_the_same():
    assert torch.equal(uniform(SEEDS.cuda(), POSITIONS.cuda(), 8).cpu(), uniform(SEEDS, POSITIONS, 8))
