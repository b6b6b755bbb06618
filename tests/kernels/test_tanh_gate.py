import pytest

from legato.nn.kernels.tanh_gate import TanhGate
from tests.support.kernels import check_values

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("steps", "width"), [(1, 16), (23, 50)])
@pytest.mark.parametrize("scale", [1, 64])
def test_values(steps, width, scale):
    def reference(x, bias):
        x = x + bias[:, None]
        return x[..., :width].tanh() * x[..., width:].sigmoid()

    check_values(
        TanhGate(width),
        lambda draw: (scale * draw(3, steps, 2 * width), draw(3, 4, 2 * width)[:, 2]),
        reference,
    )
