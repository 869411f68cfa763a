"""Probes for Paddle releases without `register_op`: `pd_op.print` ops, whose text is parsed while the program runs.

The op prints any number with six digits. To recover all its bits, the program also prints the residual that remains
without its leading bits, and repeats that until six digits identify the residual. A cast to bfloat16 gives the
leading bits of a float, and a mask those of an integer.
"""

from __future__ import annotations

import ctypes
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np
import paddle
from paddle import _C_ops
from paddle.base import core
from paddle.jit.dy2static.pir_partial_program import PartialProgramLayer

from ....kernels.arrays import get_numpy_dtype
from ...recording.run import Emit, RunMetadata
from .hooks import wrap_function
from .tensors import get_dtype_name

_STDOUT_DESCRIPTOR = 1
_MESSAGE_PREFIX = "dy2lab-probe:"
_HEADER = f"  - message: {_MESSAGE_PREFIX}".encode()
_RESIDUAL_COUNTS = {"float32": 1, "float64": 5}
_RESIDUAL_BIT_COUNTS = {"int32": (16,), "int64": (48, 32, 16)}
_MAX_EXACT_ELEMENTS = 1 << 16  # a larger float32 tensor is printed once, since text is slow
_PRINTABLE_DTYPES = frozenset({"bool", "int32", "int64", "float16", "bfloat16", "float32", "float64"})


class _Site(NamedTuple):
    callback: Callable[..., None]
    dtype: str | None  # of the probed value; None if the callback takes no argument
    print_count: int
    is_rounded: bool


class _Print(NamedTuple):
    site: _Site
    dtype: str  # at run time, which a faulty op can make differ from the declared one
    numbers: np.ndarray


_sites: list[_Site] = []


def add_print_probe(value: Any, callback: Callable[..., None]) -> None:
    """Add the ops that print `value`, a graph value or None, for `callback`."""
    dtype = None
    if value is None:
        value = _C_ops.full([1], 0, paddle.int64, paddle.CPUPlace())
    elif (dtype := get_dtype_name(value.dtype)).startswith("complex"):
        value = _C_ops.stack([_C_ops.real(value), _C_ops.imag(value)], -1)
    elif dtype not in _PRINTABLE_DTYPES:
        value = _C_ops.cast(value, paddle.float32)
    element_count = math.prod(abs(size) for size in value.shape)
    is_rounded = value.dtype == paddle.float32 and element_count > _MAX_EXACT_ELEMENTS
    print_count = 0
    for term in [value] if is_rounded else _generate_terms(value, dtype):
        message = f"{_MESSAGE_PREFIX}{len(_sites)}"
        _C_ops.print(term, -1, message, -1, False, True, True, False, False, "FORWARD", True).stop_gradient = True
        print_count += 1
    _sites.append(_Site(callback, dtype, print_count, is_rounded))


def _generate_terms(value: Any, dtype: str | None) -> Iterator[Any]:
    """Yield `value`, and then its residuals. Their ops follow its print, since a wrong declared dtype fails them."""
    yield value
    for _ in range(_RESIDUAL_COUNTS.get(get_dtype_name(value.dtype), 0)):
        leading_bits = _C_ops.cast(_C_ops.cast(value, paddle.bfloat16), value.dtype)
        yield (value := _C_ops.subtract(value, leading_bits))
    for bit_count in _RESIDUAL_BIT_COUNTS.get(dtype or "", ()):
        mask = _C_ops.full([], (1 << bit_count) - 1, paddle.int64, paddle.CPUPlace())
        yield _C_ops.bitwise_and(_C_ops.cast(value, paddle.int64) if dtype == "int32" else value, mask)


@contextmanager
def read_print_probes(emit: Emit) -> Iterator[None]:
    """Return a context in which each run of a program, forward or backward, calls the callbacks of its probes."""

    def run_program(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with _parse_stdout(emit):
            return original(*args, **kwargs)

    with ExitStack() as stack:
        stack.callback(_sites.clear)
        stack.enter_context(wrap_function(PartialProgramLayer, "__call__", run_program))
        stack.enter_context(wrap_function(core.eager, "run_backward", run_program))
        stack.enter_context(wrap_function(core.eager, "run_partial_grad", run_program))
        yield


@contextmanager
def _parse_stdout(emit: Emit) -> Iterator[None]:
    """Redirect standard output to a thread that parses it. The exception of a callback is raised on exit."""
    errors: list[Exception] = []

    def read_pipe() -> None:
        with open(read_descriptor, "rb") as pipe:
            try:
                _call_callbacks(_parse_prints(pipe, original_descriptor), emit)
            except Exception as error:
                errors.append(error)
                while pipe.read(1 << 16):  # the program would block on a full pipe
                    pass

    c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    read_descriptor, write_descriptor = os.pipe()
    original_descriptor = os.dup(_STDOUT_DESCRIPTOR)
    thread = threading.Thread(target=read_pipe, daemon=True)
    thread.start()
    os.dup2(write_descriptor, _STDOUT_DESCRIPTOR)
    os.close(write_descriptor)
    try:
        yield
    finally:
        c_library.fflush(None)
        os.dup2(original_descriptor, _STDOUT_DESCRIPTOR)
        thread.join()
        os.close(original_descriptor)
    if errors:
        raise errors[0]


def _parse_prints(pipe: IO[bytes], other_descriptor: int) -> Iterator[_Print]:
    """Yield the output of each probe's print op. Other text goes to `other_descriptor`."""
    for line in pipe:
        other_text, header, site_index = line.partition(_HEADER)
        if other_text.strip():
            os.write(other_descriptor, other_text)
        if not header:
            continue
        fields: dict[bytes, bytes] = {}
        while b"data" not in fields:
            name, _, text = next(pipe).partition(b": ")
            fields[name.strip(b" -")] = text.strip(b"[]\r\n")
        numbers = np.fromstring(fields[b"data"], sep=" ")
        shape = [int(size) for size in fields[b"shape"].split(b",") if size]
        has_memory = numbers.size == math.prod(shape)
        yield _Print(_sites[int(site_index)], fields[b"dtype"].decode(), numbers.reshape(shape if has_memory else 0))


def _call_callbacks(prints: Iterator[_Print], emit: Emit) -> None:
    for site, dtype, numbers in prints:
        if site.dtype is None:
            site.callback()
            continue
        terms = [numbers, *(term.numbers for term in islice(prints, site.print_count - 1))]
        if dtype == site.dtype and dtype in _RESIDUAL_BIT_COUNTS:
            array = _restore_integers(terms, _RESIDUAL_BIT_COUNTS[dtype]).astype(dtype)
        else:
            array = _restore_floats(terms if "float" in dtype else terms[:1], get_numpy_dtype(dtype))
        if site.dtype.startswith("complex"):
            array = array.view(site.dtype)[..., 0]
        elif site.dtype not in _PRINTABLE_DTYPES:
            array = array.astype(get_numpy_dtype(site.dtype))
        if site.is_rounded:
            emit(RunMetadata(has_rounded_values=True))
        site.callback(array)


def _restore_floats(terms: list[np.ndarray], dtype: np.dtype) -> np.ndarray:
    """Return the exact value of `terms[0]` as `dtype`. Each further term is the residual of the previous one."""
    value = terms[-1]
    with np.errstate(all="ignore"):
        for term in reversed(terms[:-1]):
            restored = np.asarray(term - value).astype(ml_dtypes.bfloat16).astype(np.float64) + value
            value = np.where(np.isfinite(restored) & (term != 0), restored, term)
        return value.astype(dtype)


def _restore_integers(terms: list[np.ndarray], bit_counts: tuple[int, ...]) -> np.ndarray:
    """Return the exact value of `terms[0]`. Each further term has its low bits, as many as `bit_counts` says."""
    value = terms[-1].astype(np.int64)
    for term, bit_count in zip(reversed(terms[:-1]), reversed(bit_counts)):
        value = value + (np.rint((term - value) / (1 << bit_count)).astype(np.int64) << bit_count)
    return np.asarray(value)
