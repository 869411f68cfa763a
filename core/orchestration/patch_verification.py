"""Verifies that a patch preserves the eager model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from ..analysis.alignment import pair_leaves
from ..analysis.run_comparison import RunComparison, compare_outputs
from ..diagnosis.patches.splice import Repair
from ..engines.run_kind import EAGER
from ..isolation.debug_target import Arguments, Call
from ..isolation.tree_utils import iter_named_leaves
from ..recording.run import Run
from .model_version import ModelVersion
from .scheduler import RunScheduler

_SCALES = (-1.0, 0.01, 100.0, 0.0)  # of the floating-point arguments, to reach other branches
_MAX_RESIZED_AXIS_COUNT = 4

_Shapes = tuple[tuple[int, ...] | None, ...]
# "needs-guard": results are preserved, but for some input the eager model has other gradients or exceptions.
VerificationResult = Literal["accepted", "needs-guard", "rejected"]


class _CallSequence(NamedTuple):
    """Calls that run eagerly, in order, on one copy of the model."""

    calls: tuple[Call, ...]
    grad: bool = False


class PatchVerifier:
    """Verifies repairs of `version`, which `scheduler` runs. The unpatched model runs each call sequence once."""

    def __init__(self, scheduler: RunScheduler, comparison: RunComparison, version: ModelVersion) -> None:
        self._scheduler, self._comparison, self._version = scheduler, comparison, version
        self._unpatched_runs: dict[_CallSequence, Run] = {}

    def keeps_results(self, patched_scheduler: RunScheduler, repairs: Sequence[Repair]) -> bool:
        """Return whether the model with `repairs` has the same eager results in the calls of the comparison.

        Random calls that move to Paddle's generator give other values, so only their types are compared.
        """
        eager = patched_scheduler.wait_for_eager_run(patched_scheduler.start_run(self._comparison.calls, EAGER))
        is_deterministic = not any(repair.changes_draws for repair in repairs)
        return not eager.failure and self._has_same_results(
            self._comparison.eager, eager, repairs, compare_values=is_deterministic
        )

    def keeps_outputs(self, scheduler: RunScheduler, calls: Sequence[Call], call: int) -> bool:
        """Return whether `calls[call]` on `scheduler` returns the eager outputs of the first faulty call."""
        run = scheduler.wait_for_eager_run(scheduler.start_run(calls, EAGER))
        if run.failure:
            return False
        expected = self._comparison.eager.results[self._comparison.first_faulty_call]
        pairs = pair_leaves("output", expected.outputs, run.results[call].outputs, scheduler.store)
        return not any(pair.is_mismatch for pair in pairs)

    def compare_eager_models(self, repairs: Sequence[Repair]) -> VerificationResult:
        """Compare results, gradients, state and exception types eagerly, without and with deterministic `repairs`."""
        variants = [
            each._replace(splices=each.static_splices or each.splices) for each in repairs if not each.changes_draws
        ]
        patched, result = self._version.add_repairs(variants), "accepted"
        if patched is None:
            return "rejected" if variants else "accepted"
        for sequence in self._call_sequences:
            if sequence not in self._unpatched_runs:
                self._unpatched_runs[sequence] = self._run_eagerly(sequence, self._version)
            expected = self._unpatched_runs[sequence]
            if expected.failure:  # a crash or a timeout, after which there is nothing to compare
                sequence = sequence._replace(calls=sequence.calls[: expected.failure.call])
            actual = self._run_eagerly(sequence, patched)
            is_preserved = not actual.failure and self._has_same_results(expected, actual, repairs, compare_values=True)
            is_preserved &= actual.skipped_errors.keys() <= expected.skipped_errors.keys()
            if not (is_preserved or sequence.grad):
                return "rejected"
            # An error that only a gradient causes, such as that of an in-place write to a leaf, need not be kept.
            if not is_preserved or (not sequence.grad and actual.skipped_errors != expected.skipped_errors):
                result = "needs-guard"
        return result

    def _run_eagerly(self, sequence: _CallSequence, version: ModelVersion) -> Run:
        """Run `version` as the user would get it, without its substitutions."""
        scheduler = self._scheduler
        import_edits = (edit for edit in scheduler.target_context.edits if edit.before is None)
        edits = (*import_edits, *version.build_edits(includes_substitutions=False))
        return scheduler.wait_for_eager_run(
            scheduler.start_run(sequence.calls, EAGER, skip_errors=True, grad=sequence.grad, edits=edits)
        )

    def _has_same_results(self, expected: Run, actual: Run, repairs: Sequence[Repair], *, compare_values: bool) -> bool:
        """Compare two eager runs. Unlike in a verdict, the Python type of a result must be exactly the same."""
        cache_names = {name for repair in repairs for name in repair.cache_names}
        for output in compare_outputs(expected, actual, self._scheduler.store):
            if output.is_state and output.pair.name.rpartition(".")[2] in cache_names:
                continue
            expected_value, actual_value = output.pair.eager, output.pair.static
            if compare_values and output.pair.is_mismatch:
                return False
            if output.is_returned and expected_value and actual_value:
                has_same_type = expected_value.type == actual_value.type or (
                    expected_value.is_tensor and actual_value.is_tensor
                )
                if not (has_same_type and expected_value.dtype == actual_value.dtype):
                    return False
        return True

    @cached_property
    def _call_sequences(self) -> list[_CallSequence]:
        """The user's calls, then calls with other values, with gradients, and at other sizes."""
        target_context = self._scheduler.target_context
        user_calls = tuple(call._replace(is_generated=True) for call in self._comparison.calls)
        last_call = user_calls[-1]
        scales = () if self._has_while_loop() else _SCALES  # other values may make such a loop infinite
        sequences = [_CallSequence((*user_calls, *(last_call._replace(scale=scale) for scale in scales)))]
        if target_context.framework.is_paddle:
            # An in-place write to an argument that requires a gradient raises, so `last_call` also runs as it is.
            gradient_calls = [call._replace(requires_grad=True) for call in user_calls]
            gradient_calls += [gradient_calls[-1]._replace(scale=scale) for scale in scales[:1]]
            sequences.append(_CallSequence((last_call, *gradient_calls), grad=True))
        for resized_shapes in _generate_resized_shapes(target_context.debug_target.inputs[last_call.input_index]):
            calls = (
                Call(last_call.input_index, True, shapes, scale)
                for shapes in resized_shapes
                for scale in (1.0, *scales[:1])
            )
            sequences.append(_CallSequence(tuple(calls)))
        return sequences

    def _has_while_loop(self) -> bool:
        """Return whether a function that ran eagerly contains a `while` statement."""
        functions = {event.statement.span for event in self._comparison.eager.events if event.role == "enter"}
        return any(
            statement.kind == "while" and statement.function and statement.function.span in functions
            for file in {function.file for function in functions}
            for statement in self._scheduler.sources[file].statements_by_line.values()
        )


def _generate_resized_shapes(arguments: Arguments) -> Iterator[list[_Shapes]]:
    """Yield two lists of `Call.shapes`: with each axis one larger in turn, and with a batch size of 1.

    Each list starts from a new copy of the model, since its state may take the size of the first call.
    """
    leaves = (leaf for _, leaf in iter_named_leaves("", arguments))
    shapes = [tuple(leaf.shape) if hasattr(leaf, "shape") and hasattr(leaf, "dtype") else () for leaf in leaves]
    if not (first_shape := next((shape for shape in shapes if shape and 0 not in shape), None)):
        return

    def resize_axis(axis: int, new_size: int) -> _Shapes:
        """Resize `axis` in each leaf where it has the size that it has in the first one."""
        return tuple(
            (*shape[:axis], new_size, *shape[axis + 1 :])
            if shape[axis : axis + 1] == first_shape[axis : axis + 1]
            else None
            for shape in shapes
        )

    yield [resize_axis(axis, size + 1) for axis, size in enumerate(first_shape[:_MAX_RESIZED_AXIS_COUNT])]
    if first_shape[0] != 1:
        yield [resize_axis(0, 1)]
