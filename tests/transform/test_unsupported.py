"""Unsupported code raises `ConversionError` with a cause, a location and a remedy.

The expected line ends in `# here`.
"""

import collections
import inspect
import linecache

import numpy as np
import pytest
from conversion_checks import make_float32, make_int64
from dy2lab import mini as paddle
from dy2lab.core.source.function_lookup import NoSourceError
from dy2lab.core.transform.errors import ConversionError, get_error_location


def numpy_of_tensor(x, n):
    return np.median(x.numpy())  # here


def swallowed_by_handler(x, n):
    try:
        return np.median(x.numpy())  # here
    except Exception:
        return x


def rank_grows(x, n):
    for _ in range(n):  # here
        x = x.unsqueeze(0)
    return x


def string_grows(x, n):
    name = ""
    for _ in range(n):  # here
        name += "a"
    return name


def array_written(x, n):
    table = np.zeros(3)
    if n > 0:  # here
        table += 1
    return x * table[0]


def large_array_written(x, n):
    table = np.zeros((1000, 100))
    if n > 0:
        table[0][0] = 1  # here
    return x * table[0, 0]


def large_array_added_to(x, n):
    table = np.zeros((1000, 100))
    if n > 0:  # here
        np.add(table, 1, out=table)
    return x * table[0, 0]


def keys_reordered(x, n):
    recent = collections.OrderedDict(a=x, b=-x)
    if n > 0:
        recent.move_to_end("a")  # here
    return list(recent)


def iterator_advanced(x, n):
    gains = iter([1, 2, 3])
    for _ in range(n):
        x = x * next(gains)  # here
    return x


def set_of_numbers(x, n):
    seen = set()
    seen.add(int(n))  # here
    return len(seen)


def set_changed(x, n):
    labels = set()
    if n > 0:  # here
        labels.add("a")
    return len(labels)


def key_from_tensor(x, n):
    tally = {}
    tally[int(n)] = 1  # here
    return tally


def name_from_tensor(x, n):
    return getattr(x, f"method{float(n)}")  # here


def list_to_library(x, n):
    return np.median([x for _ in range(n)])  # here


def mixed_list_stacked(x, n):
    items = [n]
    for _ in range(n):
        items.append(x)
    return paddle.stack(items)  # here


def row_changed_in_place(x, n):
    rows = [[0, 0] for _ in range(n)]
    for i in range(n):  # here
        rows[i][0] = 1
    return rows


def identity_after_branch(x, n):
    y = x * 2 if n > 0 else x
    return y is x  # here


def caught_after_write(x, n):
    try:
        x[0] += 1
        assert n > 0  # here
    except AssertionError:
        return -x
    return x


def jump_in_finally(x, n):
    for _ in range(n):
        try:
            x = x + 1
        finally:
            continue  # noqa: B012  # here
    return x


def endless_iterator(x, n):
    for _ in iter(int, 1):  # here
        if n > 0:
            break
    return x


def iterator_used_after_break(x, n):
    values = iter(x)
    for _, value in enumerate(values):
        if value > n:
            break
    return list(values)  # here


def endless_iterator_zipped(x, n):
    return list(zip(range(n), iter(int, 1)))  # here


def not_converted(x, n):
    @paddle.jit.not_to_static
    def plain(v):
        return v

    return paddle.jit.not_to_static(opaque)(plain(x))


def opaque(v):
    return v if v.sum() > 0 else -v  # here


UNSUPPORTED_CASES = [
    (numpy_of_tensor, "numpy"),
    (swallowed_by_handler, "numpy"),
    (rank_grows, "`x`"),
    (string_grows, "`name`"),
    (array_written, "NumPy array"),
    (large_array_written, "NumPy array"),
    (large_array_added_to, "NumPy array"),
    (keys_reordered, "order"),
    (iterator_advanced, "iterator"),
    (set_of_numbers, "Python number"),
    (set_changed, "set"),
    (key_from_tensor, "key"),
    (name_from_tensor, "string"),
    (list_to_library, "`median`"),
    (mixed_list_stacked, "dtype and rank"),
    (row_changed_in_place, "changed in place"),
    (identity_after_branch, "`is`"),
    (caught_after_write, "writes into a tensor"),
    (jump_in_finally, "finally"),
    (endless_iterator, "iterator"),
    (iterator_used_after_break, "used again"),
    (endless_iterator_zipped, "unbounded"),
    (not_converted, "truth test"),
]


@pytest.mark.parametrize(
    "function, word", UNSUPPORTED_CASES, ids=[function.__name__ for function, _ in UNSUPPORTED_CASES]
)
def test_conversion_error_has_cause_location_and_remedy(function, word):
    static = paddle.jit.to_static(function)
    with pytest.raises(ConversionError) as caught:
        static(make_float32([1, 2, 3]), make_int64(2))
    error = caught.value
    assert word in error.what and error.fix
    assert linecache.getline(*error.where).rstrip().endswith("# here")
    assert get_error_location(error) == error.where and str(error.where) in str(error)
    assert static.conversions[0].original == inspect.getsource(function)


def fails_in_kernel(x, n):
    if n > 0:
        x = x[n]  # here
    return x


def raises_own_error(x, n):
    if n > 0:
        raise LookupError(f"n is {n}")  # here
    return x


def fails_while_converting(x, n):
    return x.reshape([2, 2])  # here


@pytest.mark.parametrize(
    "function, kind, words",
    [
        (fails_in_kernel, IndexError, "7"),
        (raises_own_error, LookupError, "n is 7"),
        (fails_while_converting, ValueError, "reshape"),
    ],
)
def test_error_has_the_users_line(function, kind, words):
    with pytest.raises(kind, match=words) as caught:
        paddle.jit.to_static(function)(make_float32([1, 2, 3]), make_int64(7))
    assert linecache.getline(*get_error_location(caught.value)).rstrip().endswith("# here")


def test_recursion_past_the_limit_raises_when_it_is_reached():
    def depth(n):
        return 0 if n == 0 else depth(n - 1) + 1

    static = paddle.jit.to_static(depth)
    assert static(make_int64(30)) == 30
    with pytest.raises(NotImplementedError, match="Write it as a loop"):
        static(make_int64(50))


def test_failed_conversion_leaves_the_layer_as_it_was():
    class Net(paddle.nn.Layer):
        def forward(self, x, cache):
            self.hidden = cache["x"] = x * 2
            return np.median(x.numpy())

    net, cache = paddle.jit.to_static(Net()), {"x": (kept := make_float32([5]))}
    with pytest.raises(ConversionError):
        net(make_float32([1]), cache)
    assert not hasattr(net, "hidden") and cache["x"] is kept


@pytest.mark.parametrize("command_lines", [[], ["print(lambda x: -x)\n"]])
def test_target_without_source(monkeypatch, command_lines):
    monkeypatch.setitem(linecache.cache, "<string>", (0, None, command_lines, "<string>"))  # as `python -c` may
    with pytest.raises(NoSourceError, match="no source"):
        paddle.jit.to_static(eval("lambda x: x"))(make_float32([1]))
