import pytest
import torch

from legato.nn.kernels.noise import Uniform
from tests.support.kernels import check_values

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("width", "salt"), [(7, 0), (1500, 1)])
def test_draws_are_the_same_bit_for_bit(width, salt):
    keys = torch.tensor([[0, 0], [2**63 - 1, 3], [-(2**63), 1499], [-5, 2**40]])
    check_values(Uniform(), lambda draw: (keys.clone(), width, salt), tolerances={torch.float32: 0})
