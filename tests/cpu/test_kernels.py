"""The compiled kernels against NumPy in float64, on the processor that runs the tests.

`make test-processors` runs this folder on Arm and on AVX2 too, so it imports only NumPy and `legato.cpu`.
"""

import math

import numpy as np
import pytest

from legato.cpu.cores import Cores
from legato.cpu.kernels.processor import host
from legato.cpu.layers import ConvLayer
from legato.cpu.program import Feeder, Program

ONE_CORE = Cores(1)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(expected, actual, decibels=95):
    assert expected.shape == actual.shape
    assert np.square(expected - actual).sum() < np.square(expected).sum() * 10 ** (-decibels / 10)


def leaky(x):
    return np.maximum(x, 0.1 * x.astype(np.float64))


def shifted(x, layer):
    """What each tap sees: `[taps, rows, channels]`."""
    padded = np.pad(x, ((layer.reach, layer.reach), (0, 0)))
    return np.stack([padded[tap * layer.dilation :][: len(x)] for tap in range(len(layer.kernel))])


def convolved(x, layer):
    return (shifted(x, layer) @ layer.kernel).sum(0) + layer.bias


def in_pieces(program, x, size, cores=ONE_CORE):
    feeder = Feeder(program, 0, cores)
    pieces = [feeder.push(x[start : start + size], last=False) for start in range(0, len(x), size)]
    return np.concatenate([*pieces, feeder.push(x[:0], last=True)])


def test_llvm_and_numpy_find_the_same_vectors():
    found = np._core._multiarray_umath.__cpu_features__
    assert host().lanes == (16 if found.get("AVX512F") else 8 if found.get("AVX") else 4)


@pytest.mark.parametrize(
    ("taps", "dilation", "tile", "width"), [(7, 1, 1, 5), (3, 1, 14, 17), (5, 6, 8, 40), (7, 5, 6, 130)]
)
def test_a_convolution_and_its_residual(taps, dilation, tile, width):
    layer, x = ConvLayer(normal(taps, width, width), normal(1, width), dilation), normal(400, width)

    def build(graph):
        given = graph.input(width)
        return [graph.convolve(given, layer, given, tile=tile, leak=0.1)]

    program, exact = Program(host(), build), 85 if tile + taps > 13 else 95
    for rows, sizes in ((400, (400, 61)), (20, (1,)), (1, (1,))):
        expected = x[:rows] + convolved(leaky(x[:rows]), layer)
        for size in sizes:
            assert_close(expected, in_pieces(program, x[:rows], size), exact)


@pytest.mark.parametrize("tile", [1, 9])
def test_upsampling(tile):
    layer, x = ConvLayer(normal(16, 20, 10), normal(1, 10), stride=8), normal(200, 20)
    program = Program(host(), lambda g: [g.upsample(g.input(20), layer, tile=tile, leak=0.1)])
    uncropped = np.zeros((8 * 200 + 8, 10))
    for tap, products in enumerate(leaky(x) @ layer.kernel):
        uncropped[tap::8][:200] += products
    for size in (200, 7, 1):
        assert_close(uncropped[4:-4] + layer.bias, in_pieces(program, x, size))


def test_a_depthwise_convolution_and_one_to_a_single_channel():
    depthwise = ConvLayer(normal(3, 1, 21), normal(1, 21), dilation=3)
    closing, x = ConvLayer(normal(7, 21, 1), np.zeros((1, 1), np.float32)), normal(90, 21)
    program = Program(
        host(), lambda g: [g.to_one_channel(g.depthwise(g.input(21), depthwise), closing, leak=0.1)]
    )
    expected = convolved(leaky((shifted(x, depthwise) * depthwise.kernel).sum(0) + depthwise.bias), closing)
    for size in (90, 11):
        assert_close(expected, in_pieces(program, x, size))


@pytest.mark.parametrize("rows", [1, 3, 45])
def test_attention_with_a_term_for_each_near_offset(rows):
    heads, size, band = 2, 16, 9
    x = normal(rows, 3 * heads * size)
    offset_keys = normal(band, size)
    offset_values = normal(band, size)[::-1]
    program = Program(host(), lambda g: [g.attend(g.input(x.shape[1]), offset_keys, offset_values)])

    queries, keys, values = x.astype(np.float64).reshape(rows, 3, heads, size).transpose(1, 2, 0, 3)
    offsets = np.arange(rows) - np.arange(rows)[:, None] + band // 2
    on_band = offsets[..., None] == np.arange(band)  # [query, key, offset]
    scores = queries @ keys.mT + np.einsum("hqo,qko->hqk", queries @ offset_keys.T, on_band)
    shares = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
    mixed = shares @ values + np.einsum("hqk,qko->hqo", shares, on_band) @ offset_values
    assert_close(mixed.transpose(1, 0, 2).reshape(rows, -1), program(x, 0, ONE_CORE))


def test_activations_hold_at_extremes():
    x = normal(64, 32) * np.float32(10.0 ** np.arange(-3, 5).repeat(8))[:, None]
    gated = Program(host(), lambda graph: [graph.gate(graph.input(32))])(x, 0, ONE_CORE)
    signal, opening = np.split(x.astype(np.float64), 2, axis=1)
    assert np.allclose(gated, np.tanh(signal) * (1 + np.tanh(opening / 2)) / 2, atol=1e-6)

    x, weights = x[:, :20], normal(2, 20) * 5
    normed = Program(host(), lambda graph: [graph.layer_norm(graph.input(20), weights, gelu=True)])
    centred = x - x.mean(1, np.float64, keepdims=True)
    y = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * weights[0] + weights[1]
    assert np.allclose(normed(x, 0, ONE_CORE), y * (1 + np.vectorize(math.erf)(y / 2**0.5)) / 2, atol=1e-5)


def test_threads_that_share_a_run_change_nothing():
    layer, x = ConvLayer(normal(5, 40, 40) / 10, normal(1, 40), 6), normal(300, 40)

    def build(graph):
        signal = graph.input(40)
        for _ in range(3):
            signal = graph.convolve(signal, layer, signal, tile=8, leak=0.1)
        return [signal]

    program = Program(host(), build)
    assert np.array_equal(in_pieces(program, x, 100), in_pieces(program, x, 100, Cores(4)))
