"""A guard of a cached program has changed, and the program still uses the value that it was built with."""

from __future__ import annotations

import types
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ...analysis.run_comparison import RunComparison
from ...base.causes import Cause
from ...base.text_format import truncate_text
from ...engines.target import TargetContext
from ...isolation.guards import UNSET, ContainerContents, EnvironmentVariable, Guard, GuardChange
from ...isolation.object_graph import ATOMIC_TYPES
from ...recording.events import Event
from ...report.model import Finding
from ..context import DiagnosisContext, Explanation
from ..patches.scheduled_number import build_buffer_repair
from ..stages.symptom import build_finding, describe_symptom

_CONVERT_AGAIN = "call `to_static` again after the change"


def group_changes(changes: Sequence[GuardChange]) -> list[tuple[int, ...]]:
    """Return the indices of `changes` by variable name. One statement often sets it on many layers or tensors."""
    groups: dict[tuple[str, object], list[int]] = defaultdict(list)
    for index, (guard, _, _) in enumerate(changes):
        groups[guard.access, guard.key if _has_variable_key(guard) else guard.name].append(index)
    return list(map(tuple, groups.values()))


def _has_variable_key(guard: Guard) -> bool:
    """Return whether `guard.key` is the name of the user's variable, and not that of an adapter's attribute."""
    return type(guard.owner) not in (ContainerContents, EnvironmentVariable)


def explain_stale_guard(context: DiagnosisContext) -> Explanation | None:
    """Explain the mismatch of a conversion that read the old values of guards, as the user's program did."""
    if not (changes := _get_reverted_changes(context.run_comparison, context.target_context)):
        return None
    return explain_guard_changes(context, changes)


def explain_guard_changes(context: DiagnosisContext, changes: Sequence[GuardChange]) -> Explanation:
    """Explain the mismatch by one of `changes`: the one that the root cause reads, or else the first that is read."""
    root_event = context.node.eager or context.node.event
    change, event = _find_reader(changes, [root_event, *context.run_comparison.eager.events])
    cause, message, fix = _describe_change(change, changes, context.target_context)
    symptom = (event is root_event and context.symptom) or describe_symptom(context.run_comparison)
    if context.failure or context.run_comparison.mismatches[0].is_state:
        symptom = ""  # the caller appends it
    is_number = change.guard.access == "instance" and {type(change.old_value), type(change.new_value)} <= {int, float}
    is_layer = isinstance(change.guard.owner, context.target_context.framework.api.nn.Layer)
    repair = (
        build_buffer_repair(context.sources, change, context.run_comparison.eager) if is_number and is_layer else None
    )
    return Explanation(
        cause,
        f"{message} {symptom}",
        fix,
        event and event.statement.span,
        [repair],
        evidence="experiment",
    )


def build_stale_finding(comparison: RunComparison, target_context: TargetContext) -> Finding:
    """Return the finding for the changed guards of `comparison`, which has no probed run."""
    changes = _get_reverted_changes(comparison, target_context)
    change, event = _find_reader(changes, comparison.eager.events)
    span = event.statement.span if event else target_context.definition
    return build_finding(comparison, span, *_describe_change(change, changes, target_context))


def _get_reverted_changes(comparison: RunComparison, target_context: TargetContext) -> list[GuardChange]:
    live_state = target_context.debug_target.live_state
    return [live_state.changes[index] for index in comparison.calls[0].reverted_changes] if live_state else []


def _find_reader(changes: Sequence[GuardChange], events: Iterable[Event]) -> tuple[GuardChange, Event | None]:
    """Return the first of `events` that reads a changed variable or, failing that, its closest owner."""
    readers = (
        (distance, position, change, event)
        for position, event in enumerate(events)
        for change in changes
        for distance in iter_read_distances(event, change.guard)
    )
    _, _, change, event = min(readers, key=lambda reader: reader[:2], default=(0, 0, changes[0], None))
    return change, event


def iter_read_distances(event: Event, guard: Guard) -> Iterator[int]:
    """Yield the number of references from each value that `event` reads to the variable of `guard`."""
    for read in event.reads:
        for location in read.locations:
            is_variable = guard.access in ("global", "closure") and location.scope in ("global", "local")
            if location.name == guard.key and (is_variable or location.owner in guard.ancestor_ids[-1:]):
                yield 0
        if read.value_info.identity in guard.ancestor_ids[1:]:
            yield len(guard.ancestor_ids) - guard.ancestor_ids.index(read.value_info.identity)


def _describe_change(
    change: GuardChange, changes: Sequence[GuardChange], target_context: TargetContext
) -> tuple[Cause, str, str]:
    """Return the cause, the message and the fix for `change`, which is one of `changes`."""
    guard, old_value, new_value = change
    api = target_context.framework.api
    old_text, new_text = _format_value(old_value), _format_value(new_value)
    new_text = f"another {new_text.partition(' ')[2]}" if new_text == old_text else new_text
    message = f"`{guard.name}` was {old_text} when the program was built, and is {new_text} now."
    if _has_variable_key(guard) and (other_count := sum(other.guard.key == guard.key for other in changes) - 1):
        message += f" `{guard.key}` has also changed on {other_count} more."
    if guard.key in ("stop_gradient", "is_grad_enabled"):
        fix = (
            "Make the first call while every parameter is trainable, and freeze them afterwards"
            if guard.key == "stop_gradient"
            else "Make the call that needs a gradient first, or use `.detach()` on the result instead of `no_grad`"
        )
        message += " The program computes only the gradients that were needed then."
        return Cause.GRADIENT, message, f"{fix}; or {_CONVERT_AGAIN}."
    message += " The program keeps the old value."
    if guard.key == "training" or isinstance(new_value, bool | str):
        fix = f"Pass the setting as an argument, so that each value gets its own program, or {_CONVERT_AGAIN}."
        if guard.key == "training":
            fix = f"Paddle builds a new program only for the mode of the wrapped layer itself, so {_CONVERT_AGAIN}."
        return Cause.MODE_SWITCH, message, fix
    if isinstance(old_value, api.Tensor) and isinstance(new_value, api.Tensor):
        return Cause.LAYER_STATE, message, f"Update the tensor in place with `set_value`, or {_CONVERT_AGAIN}."
    if isinstance(old_value, api.nn.Layer) or isinstance(new_value, api.nn.Layer):
        return Cause.LAYER_STATE, message, f"Load new weights with `set_state_dict`, or {_CONVERT_AGAIN}."
    fix = f"Keep the value in a buffer that is updated in place, or pass it as a tensor; or {_CONVERT_AGAIN}."
    if guard.is_in_framework or callable(new_value) or guard.name.endswith("_hooks"):
        fix = "Call `to_static` again after the change."
    return Cause.FROZEN_VALUE, message, fix


def _format_value(value: object) -> str:
    """Return `value` for a message. It runs no `repr` of the user's or of a tensor."""
    if value is UNSET:
        return "unset"
    items = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    leaves = items.values() if type(items) is dict else items if type(items) in (list, tuple) else [items]  # pyright: ignore[reportAttributeAccessIssue]
    if all(isinstance(leaf, ATOMIC_TYPES) for leaf in leaves):  # pyright: ignore[reportGeneralTypeIssues]
        return truncate_text(repr(items), 80)
    name = type(value).__name__
    if isinstance(value, types.FunctionType | types.BuiltinFunctionType):
        return f"the function `{value.__name__}`"
    return f"a {name} of length {len(leaves)}" if type(value) in (dict, list, tuple) else f"a `{name}`"  # pyright: ignore[reportArgumentType]
