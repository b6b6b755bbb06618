import pytest

from legato.nn.kernels.norm import AddNorm
from tests.support.kernels import check_compiles, check_values

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("given", ["", "update", "update shift", "update shift gate"])
@pytest.mark.parametrize("shape", [(1, 1100), (3, 7, 48)])
def test_values(centred, given, shape):
    def arguments(draw):
        shapes = {"update": shape, "gain": shape[-1:], "shift": shape[-1:], "gate": shape[-1:]}
        return draw(*shape) + 1, *(
            draw(*s) if name in f"gain {given}" else None for name, s in shapes.items()
        )

    def reference(x, update, gain, shift, gate):
        total = x if update is None else x + update * (1 if gate is None else gate)
        around = total - total.mean(-1, keepdim=True) if centred else total
        normed = around / (around.square().mean(-1, keepdim=True) + 1e-3).sqrt()
        return total, normed * gain + (0 if shift is None else shift)

    check_values(AddNorm(shape[-1], 1e-3, centred=centred), arguments, reference)


@pytest.mark.parametrize("centred", [False, True])
def test_each_row_may_have_its_own_modulation(centred):
    check_values(
        AddNorm(48, 1e-3, centred=centred),
        lambda draw: (draw(5, 7, 48), draw(5, 7, 48), *draw(5, 1, 3 * 48).chunk(3, -1)),
    )


def test_the_modulated_form_compiles():
    check_compiles(
        AddNorm(1024, 1e-6, centred=True),
        lambda draw: (draw(800, 1024), draw(800, 1024), *draw(3, 1024)),
    )
