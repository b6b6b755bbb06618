import pytest

from legato.nn.sizing import StepCost, fit_rows


@pytest.mark.parametrize(
    ("fixed_s", "limits", "rows"),
    [
        (1.0, {}, 512),
        (1.0, {"ceiling": 100}, 100),
        (1.0, {"ceiling": 3}, 3),
        (0.004, {}, 64),
        (0.0, {}, 8),
        (0.05, {"longest_s": 0.1}, 32),
        (1.0, {"free_bytes": 4000, "row_bytes": 70}, 50),
        (1.0, {"free_bytes": 500}, 50),
    ],
)
def test_rows_grow_until_a_limit_or_until_they_buy_nothing(fixed_s, limits, rows):
    limits = {"ceiling": 512, "free_bytes": 10**9, "row_bytes": 0, "longest_s": 10, **limits}

    def measure(rows):
        assert 10 * rows <= limits["free_bytes"], "out of memory"
        return StepCost(fixed_s + 0.001 * rows, 10 * rows)

    assert fit_rows(measure, **limits) == rows


def test_one_spoilt_timing_does_not_end_the_search():
    def measure(rows):
        return StepCost(0.013 if rows == 16 else 0.006, 0)

    assert fit_rows(measure, ceiling=256, free_bytes=10**9, row_bytes=0, longest_s=1) == 256
