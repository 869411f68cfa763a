"""Probes record exact values on every Paddle release. Before 3.3, they are parsed from the text of `print` ops."""

import dy2lab
import numpy as np
import pytest

paddle = pytest.importorskip("paddle")
pytestmark = pytest.mark.paddle


def compute_in_many_dtypes(x, integers, count):
    double = x.astype("float64").sin()
    half, brain, small = x.astype("float16"), x.astype("bfloat16"), (x > 0).astype("uint8")
    pair, empty, total, logarithm = paddle.complex(x, x), x[:0], x.max(), paddle.log(x)
    wide, narrow, no_integers, flags = integers + integers, integers.astype("int32"), integers[:0], integers > 0
    while count > 0:
        x, count = x * 0.5, count - 1
    return x, double, half, brain, small, pair, empty, total, logarithm, wide, narrow, no_integers, flags


def scale_twice(x):
    y = x * 3
    z = y.tanh()
    return z * 2


def test_values_of_every_dtype_are_exact():
    generator = np.random.default_rng(0)
    x = (generator.normal(size=500) * 10.0 ** generator.integers(-20, 5, 500)).astype("float32")
    integers = generator.integers(-(2**61), 2**61, 500) >> generator.integers(0, 62, 500)
    report = dy2lab.debug(compute_in_many_dtypes, *map(paddle.to_tensor, (x, integers, 2)))
    steps = [step for step in report.steps if step.call == 0]
    assert report.verdict == "match"
    assert [(step.name, step.status) for step in steps if step.status != "same"] == []
    assert {"double", "pair", "wide", "narrow", "no_integers", "total"} <= {step.name for step in steps}
    np.testing.assert_array_equal(next(step.static for step in steps if step.name == "wide"), integers * 2)
    np.testing.assert_array_equal([step.static for step in steps if step.name == "x"], [x, x / 2, x / 4])


def test_note_names_values_with_fewer_digits():
    x = paddle.to_tensor(np.random.default_rng(0).normal(size=70_000).astype("float32"))
    report = dy2lab.debug(scale_twice, x)
    step = next(step for step in report.steps if step.name == "y")
    is_exact = np.array_equal(step.static, x.numpy() * 3)
    assert report.verdict == "match"
    assert is_exact == hasattr(paddle.static, "register_op")
    assert is_exact != any("six significant digits" in note for note in report.notes)
    np.testing.assert_allclose(step.static, x.numpy() * 3, rtol=1e-5)


def test_probes_write_nothing_to_the_callers_output(capfd):
    report = dy2lab.debug(scale_twice, paddle.to_tensor([0.1], stop_gradient=False), grad=True, isolate=False)
    assert report.verdict == "match" and {step.status for step in report.steps} == {"same"}
    assert capfd.readouterr().out == ""
