import pytest

from legato.nn.kernels.swiglu import SiluGate
from tests.support.kernels import check_values

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("shape", [(1, 1500), (3, 7, 50)])
@pytest.mark.parametrize("scale", [1, 32])
def test_values(shape, scale):
    *rows, width = shape
    check_values(
        SiluGate(width),
        lambda draw: (scale * draw(*rows, 2 * width),),
        lambda x: x[..., :width] * x[..., :width].sigmoid() * x[..., width:],
    )
