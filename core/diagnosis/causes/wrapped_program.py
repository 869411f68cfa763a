"""A function that the user has wrapped with `to_static` reuses a program that does not fit the call."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from ...analysis.alignment import TimelineNode
from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...ir.graph import Op, Program
from ...isolation.guards import Guard, GuardChange, GuardValue
from ...recording.events import Event
from ..context import DiagnosisContext, Explanation
from .stale_guard import explain_guard_changes, explain_stale_guard, iter_read_distances

_MODE_ATTRIBUTES = ("is_test", "use_global_stats")
_RELATIVE_TOLERANCE = 1e-6  # a constant of a program is a float32


class _ProgramDifference(NamedTuple):
    """The first op in which a new conversion differs from the most similar cached program."""

    op: Op | None  # of the new program; None if it has no other op with a source location
    constant: tuple[str, Any, Any] | None  # the name, the old and the new value, if only a constant differs
    new_parameter_names: list[str]


def explain_stale_program(context: DiagnosisContext) -> Explanation | None:
    """Explain a mismatch of the user's cached program, when a new conversion agrees with the eager model."""
    if not context.run_comparison.fresh_programs:
        return explain_stale_guard(context)
    difference = _find_difference(context.run_comparison.fresh_programs, context.run_comparison.unprobed.programs)
    span = difference.op.span if difference.op else None
    events = [event for event in context.run_comparison.eager.events if span and event.statement.contains_span(span)]
    guard_values, changes = context.target_context.find_guard_changes()
    read_values = [guard_value for guard_value in guard_values if not span or _is_read(guard_value.guard, events)]
    changes = (
        [change for change in changes if _is_read(change.guard, events)]
        or _infer_changes(context, difference, read_values)
        or [
            GuardChange(guard, value, value)  # two tensors, of which only the type is shown
            for guard, value in guard_values
            if not span and guard.name.removeprefix("self.") in difference.new_parameter_names
        ]
        or ([] if span else changes)
    )
    if changes:
        return explain_guard_changes(context, changes)
    message = "The function runs a program that it built earlier, which is out of date: a new conversion matches."
    if difference.constant and span:
        _, old_value, new_value = difference.constant
        message += f" An op of this line has the constant {old_value!r} in that program, and {new_value!r} now."
    return Explanation(
        Cause.FROZEN_VALUE,
        message,
        "Call `to_static` again after changing an attribute, or keep the value in a buffer.",
        span or context.target_context.definition,
        evidence="experiment",
    )


def _find_difference(fresh_programs: Sequence[Program], cached_programs: Sequence[Program]) -> _ProgramDifference:
    differences = []
    for fresh in fresh_programs if cached_programs else ():
        fresh_ops = fresh.ops
        cached = max(cached_programs, key=partial(_count_equal_ops, fresh_ops))
        index, cached_ops, constant = _count_equal_ops(fresh_ops, cached), cached.ops, None
        if index < min(len(fresh_ops), len(cached_ops)) and fresh_ops[index].kind == cached_ops[index].kind:
            old_constants, new_constants = _get_constants(cached_ops[index]), _get_constants(fresh_ops[index])
            name = next(name for name, value in new_constants.items() if old_constants.get(name) != value)
            constant = name, old_constants.get(name), new_constants[name]
        cached_names = {value.name for value in cached.parameters}
        names = [value.name for value in fresh.parameters if value.name not in cached_names]
        differences.append(_ProgramDifference(next((op for op in fresh_ops[index:] if op.span), None), constant, names))
    changed = (difference for difference in differences if any(difference))
    return next(changed, _ProgramDifference(None, None, []))


def _is_read(guard: Guard, events: Sequence[Event]) -> bool:
    """Return whether one of `events` reads the variable of `guard` or, in a training step, its whole model."""
    models = (read.value_info.identity for event in events for read in event.reads if read.name != "self")
    reads_model = any(identity in guard.ancestor_ids[:1] for identity in models)
    return reads_model or any(True for event in events for _ in iter_read_distances(event, guard))


def _infer_changes(
    context: DiagnosisContext, difference: _ProgramDifference, guard_values: Sequence[GuardValue]
) -> list[GuardChange]:
    """Return the change of the only one of `guard_values` that explains the constant of `difference`, or no change."""
    if not difference.constant:
        return []
    name, old_constant, new_constant = difference.constant
    op = difference.op  # the ops of a sub-graph have no location
    layer_path = f"self.{op.layer}".rstrip(".") if op else ""
    if name in _MODE_ATTRIBUTES:
        mode_name = f"{layer_path}.training"
        return [GuardChange(guard, not value, value) for guard, value in guard_values if guard.name == mode_name]
    statement = op and op.span and context.sources[op.span.file].statements_by_line.get(op.span.line)
    nodes = context.sources[statement.file].get_expression_nodes(statement.line) if statement else []
    divisions = (node for node in nodes if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) is ast.Div)
    divisors = [ast.unparse(node.right if isinstance(node, ast.BinOp) else node.value) for node in divisions]
    changes = []
    for guard, value in guard_values:
        # Paddle divides by a number by multiplying with its reciprocal.
        exponent = -1 if any(text.rpartition(".")[2] == guard.key for text in divisors) else 1
        is_invertible = type(value) in (int, float) and (exponent == 1 or (value and old_constant))
        if is_invertible and old_constant is not None:
            if math.isclose(value**exponent, new_constant, rel_tol=_RELATIVE_TOLERANCE):
                old_value = float(f"{old_constant**exponent:.6g}")
                is_integer = type(value) is int and old_value.is_integer()
                changes.append(GuardChange(guard, int(old_value) if is_integer else old_value, value))
    return changes if len(changes) == 1 else []


def _get_constants(op: Op) -> dict[str, Any]:
    return {name: value for name, value in op.attrs.items() if isinstance(value, int | float) and not math.isnan(value)}


def _count_equal_ops(fresh_ops: list[Op], cached: Program) -> int:
    """Return the length of the common prefix of the two programs."""
    are_equal = [
        fresh.kind == old.kind and _get_constants(fresh).items() <= _get_constants(old).items()
        for fresh, old in zip(fresh_ops, cached.ops)
    ]
    return [*are_equal, False].index(False)


def find_call_after_no_grad(run_comparison: RunComparison, node: TimelineNode) -> TimelineNode | None:
    """Return the eager statement that calls the wrapped function around `node`, if its program has no gradients.

    `node` has a gradient only eagerly. The evidence is an earlier run of its statement with none on either side.
    """
    timeline = run_comparison.timeline
    runs = (
        other_node for other_node in timeline.nodes[: node.index] if other_node.statement.span == node.statement.span
    )
    first_run = next((other_node for other_node in runs if other_node.event.role == node.event.role), None)
    if run_comparison.converts_target or not (first_run and first_run.pairs):
        return None
    if any(pair.eager and pair.eager.stop_gradient is False for pair in first_run.pairs):
        return None
    caller: TimelineNode | None = node
    while caller and caller.static and caller.static.rewritten:
        caller = timeline.get_caller(caller.context)
    return None if caller is node else caller


def explain_call_after_no_grad(symptom: str) -> Explanation:
    """Explain the call that `find_call_after_no_grad` returned. `symptom` describes the gradient mismatch."""
    return Explanation(
        Cause.GRADIENT,
        "This line calls a function that `to_static` has wrapped. Its program was built in an earlier call that "
        f"needed no gradient, as under `no_grad`, and Paddle reuses it here, so no gradient flows back. {symptom}",
        "Make the call that needs a gradient first, or use `.detach()` on the result instead of `no_grad`.",
    )
