"""Exports a model with dy2lab's converter, and compares the loaded files with eager Paddle."""

import numpy as np
import paddle
from dy2lab.core.engines.paddle.converter import ModelConverter
from dy2lab.core.isolation.flattening import flatten_in_export_order
from dy2lab.core.isolation.tree_utils import map_leaves


def create_spec(*shape, dtype="float32"):
    """Return an `InputSpec` with `shape` and `dtype`."""
    return paddle.static.InputSpec(list(shape), dtype)


def create_matrix(row_count, column_count=4, seed=0):
    """Return a seeded float32 tensor with both signs."""
    return paddle.to_tensor(np.random.RandomState(seed + row_count).randn(row_count, column_count), "float32")


def copy_arguments(args):
    """Return `args` with a copy of each tensor."""
    return map_leaves(lambda leaf: leaf.clone() if isinstance(leaf, paddle.Tensor) else leaf, args)


def assert_same_result(actual, expected):
    """Assert that two nested results have the same paths, dtypes, shapes and, within tolerance, values."""
    actual, expected = (dict(flatten_in_export_order("output", result)) for result in (actual, expected))
    assert list(actual) == list(expected)
    for path, expected_leaf in expected.items():
        if expected_leaf is None or isinstance(expected_leaf, str):
            assert actual[path] == expected_leaf
            continue
        actual_array, expected_array = np.array(actual[path]), np.array(expected_leaf)
        assert actual_array.shape == expected_array.shape, path
        if isinstance(expected_leaf, paddle.Tensor | np.ndarray):
            assert actual_array.dtype == expected_array.dtype, path
        np.testing.assert_allclose(actual_array, expected_array, rtol=1e-4, atol=1e-5, err_msg=path)


def export_and_load(target, args, input_spec, directory):
    """Return the traced model, and a function with the signature of `target` that runs its files."""
    model = ModelConverter(target, args, {}, input_spec).trace_model()
    assert model.side_effects == ()
    model.save(prefix := str(directory / "model"))
    loaded = paddle.jit.load(prefix)
    return model, lambda *args: model.unflatten_outputs(paddle.utils.flatten(loaded(*model.select_inputs(args, {}))))


def assert_export_matches(target, calls, input_spec, directory):
    """Export `target` from the first of `calls`, and assert that the files give the eager result of each."""
    model, run_files = export_and_load(target, calls[0], input_spec, directory)
    for args in calls:
        assert_same_result(run_files(*copy_arguments(args)), target(*copy_arguments(args)))
    return model
