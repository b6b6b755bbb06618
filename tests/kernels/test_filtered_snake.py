import pytest
import torch

from legato.nn.kernels.filtered_snake import FilteredSnake, half_band_taps
from tests.support.kernels import check_values

pytestmark = pytest.mark.kernels


def alone(x, frequency, gain):
    """By the definition, for one signal [steps, channels] that repeats its ends."""
    taps, length = half_band_taps(), len(x)
    doubled = torch.stack(
        [
            sum(2 * taps[k] * x[min(max((m + 5 - k) // 2, 0), length - 1)] for k in range(12) if (m + k) % 2)
            for m in range(2 * length)
        ]
    )
    doubled = doubled + gain * (frequency * doubled).sin() ** 2
    centres = 2 * torch.arange(length)
    return sum(taps[k] * doubled[(centres + k - 5).clamp(0, 2 * length - 1)] for k in range(12))


@pytest.mark.parametrize(
    ("length", "channels", "steps", "given"),
    [
        (1, 4, None, ""),
        (27, 12, None, "bias"),
        (16, 3, None, "update bias"),
        (17, 6, [17, 16, 9, 8, 7, 3, 2, 1], "update bias"),
    ],
)
def test_values(length, channels, steps, given):
    ends = steps or [length] * 2

    def arguments(draw):
        x, update = draw(2, len(ends), length, channels)
        return (
            *(x, draw(channels), draw(channels), steps and torch.tensor(steps)),
            update if "update" in given else None,
            draw(channels) if "bias" in given else None,
        )

    def reference(x, frequency, gain, _, update, bias):
        total = x + (0 if update is None else update) + (0 if bias is None else bias)
        activated = torch.zeros_like(x)
        for row, end in enumerate(ends):
            activated[row, :end] = alone(total[row, :end], frequency, gain)
        return x if update is None else total, activated

    check_values(FilteredSnake(channels), arguments, reference)
