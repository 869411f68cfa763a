"""Separates rounding error from a mismatch by rerunning the program in float64 on dy2lab's executor.

The float64 reference gives the size of the program's rounding error. An incorrectly converted program is also
close to its own float64 reference, so both sides must be within a small multiple of that error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.errors import Dy2labError
from ..executor import Executor, is_random, run_float64, unknown_ops
from ..ir.graph import Op, Program
from .alignment import TimelineNode, ValuePair
from .comparison import TOLERANCES, compare_arrays
from .fault_localization import RootCause, find_root_causes_of_calls, pair_reads
from .run_comparison import RunComparison

_MAX_ERROR_RATIO = 3.0
_MAX_KERNEL_ERROR_RATIO = 10.0  # Paddle may accumulate in a narrow dtype where the executor rounds once
_PRECISION_LOSS_RATIO = 100.0  # a ratio of errors that no order of operations explains
_MAX_ROUNDING_RTOL_MULTIPLE = 500  # the rounding error of a single statement stays below this


class ProgramFeed(NamedTuple):
    """A program with the parameters and inputs of one call."""

    program: Program
    parameters: dict[str, np.ndarray]
    inputs: list[np.ndarray]


class _Errors(NamedTuple):
    """The RMSE of one output against the float64 reference: on each side, and on dy2lab's executor."""

    eager: float
    static: float
    executor: float


def apply_float64_reference(run_comparison: RunComparison, get_feed: Callable[[int], ProgramFeed]) -> None:
    """Reclassify the mismatches that are rounding errors, and record which root causes inherit their error."""
    for call in dict.fromkeys(output.call for output in run_comparison.mismatches if output.is_returned):
        roots = find_root_causes_of_calls(run_comparison, [call])
        mismatches = [output.pair for output in run_comparison.mismatches if output.call == call and output.is_returned]
        if not (
            all(_may_be_rounding(run_comparison, root) for root in roots)
            if roots
            else all(map(_is_float_difference, mismatches))
        ):
            return
        try:
            if not _mark_rounding_errors(run_comparison, call, get_feed(call), roots, mismatches):
                return
        except Dy2labError as error:
            run_comparison.notes.append(f"Only the tolerance separated rounding errors from mismatches: {error}")
            return


def _is_float_difference(pair: ValuePair) -> bool:
    """Return whether both sides are floating-point values of one dtype and shape, with a finite error."""
    eager, static, comparison = pair.eager, pair.static, pair.comparison
    has_same_type = (
        eager and static and eager.dtype in TOLERANCES and (eager.dtype, eager.shape) == (static.dtype, static.shape)
    )
    return bool(has_same_type and comparison and comparison.error is not None)


def _find_float_inputs(run_comparison: RunComparison, node: TimelineNode) -> list[ValuePair]:
    """Return the floating-point inputs of `node` that are within the tolerance, in the order of its reads."""
    origins = run_comparison.dependence.get_inputs(node)
    if node.event.role == "exit":
        origins = [inner for origin in origins for inner in run_comparison.dependence.get_inputs(origin.node)]
    return [pair for origin in origins for pair in origin.pairs if _is_float_difference(pair) and not pair.is_mismatch]


def _has_rounded_input(run_comparison: RunComparison, node: TimelineNode) -> bool:
    return any(
        pair.comparison and pair.comparison.status == "rounding" for pair in _find_float_inputs(run_comparison, node)
    )


def _may_be_rounding(run_comparison: RunComparison, root: RootCause) -> bool:
    mismatches = [pair for pair in root.node.pairs if pair.is_mismatch]
    if any(read.is_mismatch for read in pair_reads(root.node, run_comparison)):
        return False
    if any(not (pair.eager and pair.static and pair.static.is_tensor) for pair in mismatches):
        return False
    if any(pair.eager and pair.static and pair.eager.dtype not in (None, pair.static.dtype) for pair in mismatches):
        return False
    return _has_rounded_input(run_comparison, root.node) or (
        bool(mismatches) and all(map(_is_small_difference, mismatches))
    )


def _is_small_difference(pair: ValuePair) -> bool:
    if not (_is_float_difference(pair) and pair.eager and pair.comparison):
        return False
    return (pair.comparison.error or 0.0) < _MAX_ROUNDING_RTOL_MULTIPLE * TOLERANCES[pair.eager.dtype or ""][0]


def _mark_rounding_errors(
    run_comparison: RunComparison, call: int, feed: ProgramFeed, roots: list[RootCause], mismatches: list[ValuePair]
) -> bool:
    """Mark the `mismatches` of `call` as rounding errors if all of them are, and return whether they are."""
    _require_reproducible(feed.program)
    discrete_causes = [
        root
        for root in roots
        if root.is_condition or not all(_is_float_difference(pair) for pair in root.node.pairs if pair.is_mismatch)
    ]
    for root in roots:
        if _has_rounded_input(run_comparison, root.node):
            run_comparison.is_error_inherited[root.node] = _is_inherited(run_comparison, feed, root, mismatches)
    if discrete_causes or not all(map(_is_float_difference, mismatches)):
        return False
    errors = _measure_errors(run_comparison, feed, mismatches)
    # A float64 value with a mismatch has passed through float32, which the reference widens like any other op.
    root_pairs = (pair for root in roots for pair in root.node.pairs if pair.is_mismatch)
    may_lose_precision = any(map(is_half_precision, feed.program.ops)) or any(
        pair.eager and pair.eager.dtype == "float64" for pair in root_pairs
    )
    if (
        not all(output_errors and _is_rounding_error(output_errors, may_lose_precision) for output_errors in errors)
        or not errors[0]
    ):
        return False
    # The program does not return gradients and state, so only small differences in them are reclassified.
    unmeasured_ids = {
        id(output.pair)
        for output in run_comparison.mismatches
        if not (output.is_returned or _is_small_difference(output.pair))
    }
    note = (
        f"rounding: the eager result is {errors[0].eager:.2g} (RMSE) from a float64 run, "
        f"and the static one {errors[0].static:.2g}"
    )
    run_comparison.mark_as_rounding(
        call, lambda pair: _is_float_difference(pair) and id(pair) not in unmeasured_ids, note
    )
    return True


def exceeds_rounding_error(run_comparison: RunComparison, pair: ValuePair, feed: ProgramFeed) -> bool:
    """Return whether either side of the output `pair` is far less accurate than the program's own arithmetic."""
    _require_reproducible(feed.program)
    (errors,) = _measure_errors(run_comparison, feed, [pair])
    return errors is not None and 0 < _PRECISION_LOSS_RATIO * errors.executor < max(errors.eager, errors.static)


def _require_reproducible(program: Program) -> None:
    if unknown := unknown_ops(program):
        raise Dy2labError(
            f"dy2lab's executor does not support {', '.join(sorted(unknown))}, so there is no float64 reference."
        )
    if any(map(is_random, program.ops)):
        raise Dy2labError("the program draws random numbers, so it could not be rerun in float64.")


def is_half_precision(op: Op) -> bool:
    """Return whether `op` has a float16 or bfloat16 output."""
    return any(getattr(value.type, "dtype", None) in ("float16", "bfloat16") for value in op.outputs)


def _compute_rmse(first: Any, second: Any) -> float:
    """Return the root mean squared difference. A difference that is not finite counts as 0."""
    with np.errstate(all="ignore"):
        compute_dtype = np.complex128 if np.iscomplexobj(first) else np.float64
        absolute_error = np.abs(np.asarray(first, compute_dtype) - np.asarray(second, compute_dtype))
        return (
            float(np.sqrt(np.mean(np.square(np.where(np.isfinite(absolute_error), absolute_error, 0)))))
            if absolute_error.size
            else 0.0
        )


def _read_arrays(run_comparison: RunComparison, pair: ValuePair) -> list[np.ndarray]:
    keys = [value_info.key if value_info else None for value_info in (pair.eager, pair.static)]
    if not all(map(run_comparison.store.has_data, keys)):
        raise Dy2labError(f"the values of `{pair.name}` were omitted from the recording.")
    return [run_comparison.store.read(key or "") for key in keys]


def _measure_errors(run_comparison: RunComparison, feed: ProgramFeed, pairs: list[ValuePair]) -> list[_Errors | None]:
    float64_results, native_results = run_float64(*feed), Executor(feed.program).run(feed.parameters, feed.inputs)
    return [_measure_output_errors(run_comparison, pair, float64_results, native_results) for pair in pairs]


def _measure_output_errors(
    run_comparison: RunComparison, pair: ValuePair, float64_results: Sequence[Any], native_results: Sequence[Any]
) -> _Errors | None:
    eager, static = _read_arrays(run_comparison, pair)
    # The program's results have no names, so select the one that is closest to this output.
    candidate_indices = [
        index for index, result in enumerate(float64_results) if getattr(result, "shape", None) == static.shape
    ]
    index = min(candidate_indices, key=lambda index: _compute_rmse(static, float64_results[index]), default=None)
    if index is None:
        return None
    return _Errors(
        *(_compute_rmse(result, float64_results[index]) for result in (eager, static, native_results[index]))
    )


def _is_rounding_error(errors: _Errors, may_lose_precision: bool) -> bool:
    if may_lose_precision and errors.static > _PRECISION_LOSS_RATIO * errors.eager:
        return False  # only the program computes in the narrower dtype
    rounding_error = max(errors.executor, min(errors.eager, errors.static, _MAX_KERNEL_ERROR_RATIO * errors.executor))
    return max(errors.eager, errors.static) <= _MAX_ERROR_RATIO * rounding_error


class _SubstitutingExecutor(Executor):
    """An executor that replaces the inputs of one statement with the values that one side recorded."""

    def __init__(self, program: Program, inputs: list[np.ndarray], node: TimelineNode) -> None:
        super().__init__(program)
        self._inputs, self._node = inputs, node
        self.statement_outputs: list[Any] = []

    def step(self, op: Op, inputs: Sequence[Any]) -> Sequence[Any]:
        if not (op.span and self._node.statement.contains_span(op.span)) or op.blocks:
            return super().step(op, inputs)
        outputs = super().step(op, self._substitute_operands(inputs))
        self.statement_outputs += outputs
        return outputs

    def _substitute_operands(self, operands: Sequence[Any]) -> list[Any]:
        """Replace each operand with the first unused recorded input that is close to it."""
        unused_inputs, substitutes = dict(enumerate(self._inputs)), {}
        for item in operands:
            if id(item) not in substitutes:
                input_index = next(
                    (index for index, recorded in unused_inputs.items() if _is_close(recorded, item)), None
                )
                substitutes[id(item)] = item if input_index is None else unused_inputs.pop(input_index).copy()
        return [substitutes[id(item)] for item in operands]


def _has_same_type(expected: np.ndarray, item: Any) -> bool:
    return getattr(item, "shape", None) == expected.shape and item.dtype.kind == expected.dtype.kind


def _is_close(expected: np.ndarray, item: Any) -> bool:
    return _has_same_type(expected, item) and compare_arrays(expected, item).status != "differs"


def _is_inherited(
    run_comparison: RunComparison, feed: ProgramFeed, root: RootCause, mismatches: list[ValuePair]
) -> bool | None:
    """Return True if the error of `root` comes from its inputs, False if `root` adds one, and None if unknown."""

    def reproduces_side(side: int) -> bool:
        """Return whether the ops of `root` compute the result of `side` from the inputs of `side`."""
        inputs = [_read_arrays(run_comparison, pair)[side] for pair in _find_float_inputs(run_comparison, root.node)]
        executor = _SubstitutingExecutor(feed.program, inputs, root.node)
        results = executor.run(feed.parameters, feed.inputs)
        expected_values = [_read_arrays(run_comparison, pair)[side] for pair in root.node.pairs if pair.is_mismatch]
        if not expected_values:  # a condition writes no variable, so compare the results of the call
            return all(
                any(_is_close(_read_arrays(run_comparison, pair)[side], item) for item in results)
                for pair in mismatches
            )
        actual_values = (
            next((item for item in reversed(executor.statement_outputs) if _has_same_type(expected, item)), None)
            for expected in expected_values
        )
        return all(map(_is_close, expected_values, actual_values))

    # Without the second test, correct ops whose result the program discards would be classified as a near tie.
    return reproduces_side(0) and (reproduces_side(1) or None)
