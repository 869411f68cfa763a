"""`reference=`: checks that the target has the eager results of the model before an edit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ..analysis.comparison import compare_arrays
from ..analysis.reference_comparison import ReferenceValues, find_first_new_value
from ..analysis.run_comparison import RunComparison
from ..base.causes import Cause
from ..base.errors import Dy2labError
from ..engines.run_kind import EAGER
from ..engines.target import build_target_context
from ..ir.types import format_shape
from ..isolation.debug_target import Arguments, Call
from ..isolation.tree_utils import iter_named_leaves
from ..recording.events import ValueInfo
from ..recording.run import CallResult, Run
from ..report.model import ArrayReader, EagerCall, Finding, Report, Side
from ..source.code_matching import is_stale_code
from .scheduler import RunScheduler


class Reference(NamedTuple):
    """The argument `reference` of `debug`, with the inputs that the user gave."""

    model: Any  # a callable or a `Report`
    inputs: Sequence[Arguments]


class _ReferenceResults(NamedTuple):
    calls: Sequence[Call]
    expected: dict[int, EagerCall]  # by index into `calls`
    arrays: ArrayReader
    target_run: Run  # the eager run of the same calls on the target
    intermediate_values: Iterable[tuple[int, Side | ValueInfo]]  # each with its call


def validate_reference(model: Any, inputs: Sequence[Arguments]) -> Reference | None:
    """Return the reference for the argument `model`, or None if it is None. Raise if it has no results to compare."""
    if isinstance(model, Report) and not model.eager_calls:
        raise Dy2labError(
            "The Report given as `reference` holds no eager results: its eager run failed, or it was saved with "
            "`values=False` or by an earlier release. Pass the model itself, or a Report that has its values."
        )
    if not (model is None or isinstance(model, Report) or (callable(model) and not isinstance(model, type))):
        raise Dy2labError(
            "`reference` must be a function, a Layer, a bound method or a Report (`dy2lab.load` opens an archive); "
            f"got a value of type {type(model).__name__}."
        )
    return None if model is None else Reference(model, inputs)


def list_eager_calls(scheduler: RunScheduler) -> tuple[EagerCall, ...]:
    """Return the results of the user's calls, as a later `debug` call needs them for `reference`."""
    calls, run = scheduler.first_eager_run or ((), Run())
    return () if run.failure else tuple(_summarize_run(scheduler, calls, run).values())


def find_reference_fault(scheduler: RunScheduler, reference: Reference, trial_calls: Sequence[Call]) -> Finding | None:
    """Return the finding for the first result that differs from that of `reference`, or None if all agree.

    Both sides are eager, so the result does not depend on whether the target converts.
    """
    scheduler.report_progress("comparing with the reference")
    if isinstance(reference.model, Report):
        results = _read_report(scheduler, reference.model)
    else:
        results = _run_model(scheduler, reference, trial_calls)
    actual_calls = _summarize_run(scheduler, results.calls, results.target_run)
    for index, expected in results.expected.items():
        if (actual := actual_calls.get(index)) is None:
            continue
        if description := next(_describe_differences(expected, actual, results.arrays, scheduler.store), None):
            return _build_finding(
                scheduler, results, index, description, expected.weight_digest != actual.weight_digest
            )
    return None


def _summarize_run(scheduler: RunScheduler, calls: Sequence[Call], run: Run) -> dict[int, EagerCall]:
    inputs = scheduler.target_context.debug_target.inputs
    return {index: _summarize_call(result, inputs[calls[index].input_index]) for index, result in run.results.items()}


def _summarize_call(result: CallResult, arguments: Arguments) -> EagerCall:
    def compute_digest(items: Iterable[object]) -> str:
        return xxhash.xxh3_128_hexdigest(ascii(list(items)).encode())

    def list_keys(*kinds: str) -> list[str]:
        return [value.before.key or "" for value in result.state if value.kind in kinds]

    constants = [leaf for _, leaf in iter_named_leaves("", arguments) if type(leaf) in (bool, int, float, str)]
    changed_state = [(value.name, value.after) for value in result.state if value.is_changed]
    return EagerCall(
        compute_digest((*list_keys("argument"), *constants)),
        compute_digest(sorted(list_keys("parameter", "buffer"))),
        tuple(
            (name, Side(value.type, "" if value.dtype else value.text, value.dtype, value.shape, value.key))
            for name, value in (*result.outputs, *result.gradients)
        )
        + tuple(
            (f"state({name})", Side(value.type, "", value.dtype, value.shape, value.key))
            for name, value in changed_state
            if value.dtype
        ),
    )


def _read_report(scheduler: RunScheduler, report: Report) -> _ReferenceResults:
    assert scheduler.first_eager_run and report.arrays, "`validate_reference` and the first comparison precede this"
    calls, target_run = scheduler.first_eager_run
    expected_calls = {}
    for index, actual in _summarize_run(scheduler, calls, target_run).items():
        expected = report.eager_calls[index] if index < len(report.eager_calls) else None
        if expected and expected.input_digest == actual.input_digest:
            expected_calls[index] = expected
        elif not calls[index].is_generated:
            raise Dy2labError(
                f"The Report given as `reference` has {'other arguments in' if expected else 'no'} call {index + 1}. "
                "Pass the inputs that it was made with, in the same order, or pass the model itself as `reference`."
            )
    values = ((step.call, step.left) for step in report.steps if step.left)
    return _ReferenceResults(calls, expected_calls, report.arrays, target_run, values)


def _run_model(scheduler: RunScheduler, reference: Reference, trial_calls: Sequence[Call]) -> _ReferenceResults:
    assert scheduler.first_eager_run, "the first comparison precedes this"
    user_calls, target_run = scheduler.first_eager_run
    calls = (*user_calls, *(call for call in trial_calls if call.shapes))
    try:
        context = build_target_context(*reference, None, scheduler.target_context.definition, reads_source=False)
    except Dy2labError as error:
        raise Dy2labError(f"`reference` cannot be run. {error}") from None
    # The file of a reference often holds the edited model by now, and statements cannot be recorded without it.
    has_source = not any(is_stale_code(each.__code__, each.__globals__) for each in context.object_graph.functions)
    runner = RunScheduler(context, replace(scheduler.options, has_side_effects=False), scheduler.report_progress)
    try:
        run = runner.wait_for_eager_run(runner.start_run(calls, EAGER, records_statements=has_source))
    finally:
        runner.job_backend.finish()
    if (failure := run.failure) and not calls[failure.call].is_generated:
        raise Dy2labError(
            f"`reference` must run eagerly on the target's inputs, but it fails in call {failure.call + 1}.\n"
            + ": ".join(filter(None, (failure.error_type, failure.reason)))
        )
    if len(calls) > len(user_calls):
        target_run = scheduler.wait_for_eager_run(scheduler.start_run(calls, EAGER, records_statements=True))
    values = (
        (event.call, leaf)
        for event in run.events
        for write in event.writes
        for _, leaf in write.leaves
        if runner.store.has_data(leaf.key)
    )
    return _ReferenceResults(calls, _summarize_run(runner, calls, run), runner.store, target_run, values)


def _describe_differences(
    expected_call: EagerCall, actual_call: EagerCall, expected_arrays: ArrayReader, actual_arrays: ArrayReader
) -> Iterator[str]:
    """Yield a sentence for each difference. An edit may rename a parameter or a buffer, but not an output."""
    expected_values, actual_values = dict(expected_call.values), dict(actual_call.values)
    for name in expected_values | actual_values:
        expected, actual = expected_values.get(name), actual_values.get(name)
        if not (expected and actual):
            if name.startswith("output"):
                yield f"Only the {'reference' if expected else 'edited model'} returns `{name}`."
        elif not (expected.key and actual.key) or (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
            if (texts := (_describe_side(expected), _describe_side(actual)))[0] != texts[1]:
                yield f"`{name}` is {texts[0]} in the reference, but {texts[1]} in the edited model."
        elif expected.key != actual.key:
            arrays = expected_arrays.read(expected.key), actual_arrays.read(actual.key)
            comparison = compare_arrays(*arrays)
            if comparison.status == "differs":
                index = comparison.worst_index or 0
                subscript = str(list(map(int, np.unravel_index(index, arrays[0].shape)))) if arrays[0].ndim else ""
                numbers = [array.flat[index].item() for array in arrays]
                yield f"`{name}{subscript}` is {numbers[0]!r} in the reference, but {numbers[1]!r} in the edited model."


def _describe_side(side: Side) -> str:
    return f"{side.dtype}{format_shape(side.shape or ())}" if side.dtype else f"a {side.type} ({side.text})"


def _build_finding(
    scheduler: RunScheduler, results: _ReferenceResults, index: int, description: str, has_other_weights: bool
) -> Finding:
    run = results.target_run
    reference_values = ReferenceValues(
        (
            ((value.dtype, value.shape), value.key)
            for call, value in results.intermediate_values
            if call == index and value.dtype and value.key
        ),
        results.arrays.read,
    )
    comparison = RunComparison(tuple(results.calls), run, run, run, scheduler.store)
    node = find_first_new_value(comparison, index, reference_values)
    shapes_text = results.calls[index].shapes_text
    message = f"The eager results differ from those of `reference` in call {index + 1}"
    message += f", a generated input that the spec allows ({shapes_text}). " if shapes_text else ". "
    message += description
    if node and node.event.role == "statement":
        message += (
            " This is the first statement, on the way to that result, whose value the reference does not compute."
        )
    fix = "Correct the edit, so that the eager model computes what the reference does."
    if has_other_weights:
        message += " The two models also hold other parameters or buffers."
        fix = "Give both the same weights, as with `model.set_state_dict(reference.state_dict())`. Then check again."
    location = node.statement.span if node else scheduler.target_context.definition
    return Finding(*location, Cause.REFERENCE, message, fix)
