import pytest
import torch

from legato.nn.carry import Tail
from legato.nn.kernels.snake import DepthwiseSnake, Snake
from tests.support.kernels import check_values

pytestmark = pytest.mark.kernels


def snake(x, frequency, gain):
    return x + gain * (frequency * x).sin() ** 2


@pytest.mark.parametrize("given", ["", "bias", "update", "update bias"])
@pytest.mark.parametrize(
    ("length", "reach", "channels", "steps"),
    [(37, 6, 12, None), (2, 18, 6, None), (20, 10, 8, [20, 1, 10]), (5, 1, 1, [5, 4, 2])],
)
def test_snake_after_a_tail(given, length, reach, channels, steps):
    def arguments(draw):
        # As a `Carry` hands them out: stretches of wider rows.
        before, after = draw(2, 3, reach * channels + 8)[..., 4:-4].unflatten(2, (reach, channels))
        tail = Tail(before, after, steps and torch.tensor(steps))
        update = draw(3, length, channels) if "update" in given else None
        bias = draw(channels) if "bias" in given else None
        return draw(3, length, channels), draw(channels), draw(channels), tail, update, bias

    def reference(x, frequency, gain, tail, update, bias):
        total = x + (0 if update is None else update) + (0 if bias is None else bias)
        extended = torch.cat([tail.before, snake(total, frequency, gain)], 1)
        for row, end in enumerate(steps or [length] * 3):
            tail.after[row] = extended[row, end : end + reach]
        return x if update is None else total, extended

    check_values(Snake(channels), arguments, reference)


def test_the_sine_holds_over_hundreds_of_turns():
    x = torch.linspace(-1, 1, 4096).view(1, -1, 4)
    frequency, gain = torch.tensor([1.0, 4.0, 64.0, 1024.0]), torch.ones(4)
    _, ours = Snake(4).triton_form(x, frequency, gain, Tail(*torch.zeros(2, 1, 1, 4)))
    error = (ours[:, 1:] - snake(x.double(), frequency, gain)).abs().amax((0, 1))
    assert (error < 4e-7 + 2e-7 * frequency).all()  # what rounding the angle to float32 costs anyway


@pytest.mark.parametrize(("length", "channels", "dilation"), [(9, 8, 9), (33, 12, 1), (10, 3, 3)])
def test_depthwise_snake(length, channels, dilation):
    def arguments(draw):
        x = draw(2, length + 6 * dilation, channels)
        return x, draw(7, channels) / 4, draw(channels), draw(channels), draw(channels), dilation

    def reference(x, taps, bias, frequency, gain, dilation):
        mixed = sum(x[:, tap * dilation :][:, :length] * taps[tap] for tap in range(7))
        return snake(mixed + bias, frequency, gain)

    check_values(DepthwiseSnake(channels, 7), arguments, reference)
