"""The layers that need their whole signal, against NumPy in float64."""

import numpy as np
import pytest

from legato.cpu import whole
from legato.cpu.cores import Cores
from legato.cpu.kernels.processor import host
from legato.cpu.layers import ConvLayer, LstmLayer
from legato.cpu.whole import WholeProgram
from tests.cpu.test_kernels import ONE_CORE, assert_close, convolved, leaky, normal

needs_pairs = pytest.mark.skipif(not host().multiplies_pairs, reason="only x86 has integer convolutions")
STYLE = normal(1, 5)


def styled_snake(x, styling, alpha):
    gain, shift = np.hsplit(convolved(STYLE, styling), 2)
    x = (x - x.mean(0, np.float64)) / np.sqrt(x.var(0, np.float64) + 1e-5) * gain + shift
    return x + np.sin(alpha * x) ** 2 / alpha


@pytest.mark.parametrize(
    ("integers", "taps", "tile", "dilation"),
    [
        (False, 7, 4, 3),
        *(pytest.param(True, *case, marks=needs_pairs) for case in [(3, 2, 1), (7, 6, 3), (11, 22, 5)]),
    ],
)
def test_a_residual_unit_of_styled_convolutions(integers, taps, tile, dilation):
    width, rate, alpha = 40, 20, 0.5 + abs(normal(40))
    styling = ConvLayer(normal(1, 5, 2 * width) / 3, normal(1, 2 * width))
    first, second = (ConvLayer(normal(taps, width, width), normal(1, width), d) for d in (dilation, 1))

    def build(graph):
        style, x = graph.input(5), graph.input(width, rate=rate, extra=1)
        y = graph.convolve(graph.instance_norm(x, style, styling, alpha), first, tile=tile)
        return [graph.convolve(graph.instance_norm(y, style, styling, alpha), second, x, tile=tile)]

    program = WholeProgram(host(), build, integers=integers)
    program(
        [STYLE.repeat(120, 0), np.full((120 * rate + 1, width), np.nan, np.float32)], ONE_CORE
    )  # a bad row
    for frames in (1, 2, 110):
        x = normal(frames * rate + 1, width) + 3
        y = convolved(styled_snake(x, styling, alpha), first)
        made = program([STYLE.repeat(frames, 0), x], ONE_CORE)
        assert_close(x + convolved(styled_snake(y, styling, alpha), second), made, 50 if integers else 90)
        assert np.array_equal(program([STYLE.repeat(frames, 0), x], Cores(3)), made)


@needs_pairs
@pytest.mark.parametrize("width", [1, 600])
@pytest.mark.parametrize(("taps", "tile"), [(1, 1), (3, 2), (3, 14)])
def test_integers_do_not_overflow_when_all_the_energy_is_in_one_point(taps, tile, width):
    layer = ConvLayer(np.ones((taps, width, 3), np.float32), np.zeros((1, 3), np.float32))
    program = WholeProgram(host(), lambda g: [g.convolve(g.input(width), layer, tile=tile)], integers=True)
    x = np.full((50, width), -1e4, np.float32)
    assert_close(convolved(x, layer), program([x], ONE_CORE), 60)
    assert not program([0 * x], ONE_CORE).any()


@pytest.mark.parametrize("integers", [False, pytest.param(True, marks=needs_pairs)])
def test_an_upsampled_signal_is_added_where_it_belongs(integers):
    up, plain = ConvLayer(normal(12, 9, 7), normal(1, 7), stride=6), ConvLayer(normal(1, 4, 7), normal(1, 7))
    x, y = normal(11, 9), normal(66, 4)

    def build(graph):
        given, other = graph.input(9), graph.input(4, rate=6)
        return [graph.convolve(other, plain, graph.upsample(given, up, tile=3, leak=0.1))]

    spread = np.zeros((72, 7))
    for tap, weights in enumerate(up.kernel):
        spread[tap : tap + 66 : 6] += leaky(x) @ weights
    made = WholeProgram(host(), build, integers=integers)([x, y], ONE_CORE)
    assert_close(spread[3:-3] + up.bias + convolved(y, plain), made, 65 if integers else 95)


def test_an_lstm_reads_a_joined_signal_both_ways():
    size, x, y = 32, normal(9, 32), normal(9, 3)
    layer = LstmLayer(normal(2, 4 * size, 35) / 6, normal(2, 4 * size, size) / 6, normal(2, 4 * size))
    expected = np.zeros((9, 2, size))
    for way, rows in enumerate((range(9), range(8, -1, -1))):
        state = cell = np.zeros(size)
        for row in rows:
            gates = (
                layer.input[way] @ np.hstack([x[row], y[row]])
                + layer.recurrent[way] @ state
                + layer.bias[way]
            )
            entry, forget, _, output = np.split(1 / (1 + np.exp(-gates)), 4)
            cell = forget * cell + entry * np.tanh(gates[2 * size : 3 * size])
            expected[row, way] = state = output * np.tanh(cell)
    program = WholeProgram(host(), lambda g: [g.lstm(g.join(g.input(32), g.input(3)), layer)])
    assert_close(expected.reshape(9, -1), program([x, y], Cores(2)))


def test_the_rowwise_layers():
    x, pool = normal(6, 32), ConvLayer(normal(3, 32, 1), normal(1, 32), stride=2)
    gain, shift = np.hsplit(styles := normal(6, 64), 2)
    y = (x * gain + shift).astype(np.float64)
    y = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
    spread = np.zeros((13, 32))
    for tap in range(3):
        spread[tap : tap + 11 : 2] += y * pool.kernel[tap, :, 0]
    program = WholeProgram(
        host(), lambda g: [g.double(g.tanh_gelu(g.modulate(g.input(32), g.input(64))), pool)]
    )
    assert_close(spread[1:] + pool.bias, program([x, styles], ONE_CORE))


def test_runs_that_pause_may_interleave(monkeypatch):
    monkeypatch.setattr(whole, "_SLICE_MULTIPLICATIONS", 1)
    layer = ConvLayer(normal(1, 4, 4), normal(1, 4))
    program = WholeProgram(host(), lambda g: [g.convolve(g.convolve(g.input(4), layer), layer)])
    signals = [normal(rows, 4) for rows in (5, 8)]
    runs = [program.run([x], ONE_CORE) for x in signals]
    assert [next(run) for run in runs] == [0.5, 0.5]
    for x, run in zip(signals, runs, strict=True):
        assert_close(convolved(convolved(x, layer), layer), whole.finish(run))


def test_weights_of_another_shape_are_refused():
    with pytest.raises(ValueError, match="do not fit 5 channels"):
        WholeProgram(host(), lambda g: [g.convolve(g.input(5), ConvLayer(normal(1, 4, 4), normal(1, 4)))])
