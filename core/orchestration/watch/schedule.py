"""Selects the calls of one wrapped function that are checked. The selection never depends on the clock."""

from __future__ import annotations

import weakref
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from ...base.text_format import format_list
from ...engines.live_calls import LiveCall, Specialization
from ...isolation.guards import Guard

_CALL_INDICES = frozenset((0, 1, *(8 * 4**power for power in range(20))))
_CONTROL_FLOW_CALL_INDICES = _CALL_INDICES | frozenset(range(8))  # the calls may take different paths
# If a branch uses a parameter, only the calls that skip the branch have a wrong gradient, and they may be rare.
_DENSE_CALL_INDICES = frozenset((*range(12), *(round(12 * 1.5**power) for power in range(60))))
_FIRST_INDEX = frozenset((0,))
_GUARD_STATE_INDICES = frozenset(8**power for power in range(1, 15))
_MAX_CHANGE_INTERVAL = 128  # in calls, between two checks of a guard that keeps changing
_MAX_KEY_COUNT = 256


class _RecentCounter(dict[Hashable, int]):
    """Counts the occurrences of the most recent keys."""

    def increment(self, key: Hashable) -> int:
        """Return the number of earlier occurrences of `key`."""
        count = self.pop(key, 0)
        self[key] = count + 1
        if len(self) > _MAX_KEY_COUNT:
            del self[next(iter(self))]
        return count


class _ProgramCounts:
    def __init__(self) -> None:
        self.guard_states, self.signatures = _RecentCounter(), _RecentCounter()
        self.events: Counter[Hashable] = Counter()
        self.checked_indices: dict[str, int] = {}  # of the last call that was checked for a change, by guard name

    def is_due(self, event: Hashable, indices: frozenset[int] = _CALL_INDICES) -> bool:
        """Count one `event`, and return whether its index is one of `indices`."""
        self.events[event] += 1
        return self.events[event] - 1 in indices


class CheckSchedule:
    """Counts the calls of each program, by the state of its guards and by the shapes of their arguments."""

    def __init__(self) -> None:
        self._counts: weakref.WeakKeyDictionary[Specialization, _ProgramCounts] = weakref.WeakKeyDictionary()
        self._error_counts = _ProgramCounts()
        self.unchecked_changes: Counter[str] = Counter()  # the number of new values that were not checked, by guard

    def select_call(self, call: LiveCall, changed_guards: Sequence[Guard]) -> str | None:
        """Count `call`, and return the reason to check it, or None."""
        assert (specialization := call.specialization)
        counts = self._counts.get(specialization) or self._counts.setdefault(specialization, _ProgramCounts())
        is_first = not counts.events
        is_due = counts.is_due("call", _get_call_indices(specialization))
        state_count = counts.guard_states.increment(specialization.guards.state)
        is_new_signature = counts.signatures.increment(_get_signature(call)) == 0
        if is_first:
            return "first call" if call.is_sot else "first call of a program"
        if state_count == 0 and _is_change_due(call, changed_guards, counts):
            counts.checked_indices.update((guard.name, call.index) for guard in changed_guards)
            return f"{_join_names(changed_guards) or 'a guard'} changed"
        if is_new_signature and counts.is_due("signature"):
            return "new input shapes"
        is_state_due = bool(specialization.guards.state) and state_count in _GUARD_STATE_INDICES
        if is_due or is_state_due:
            return "scheduled"
        if state_count == 0 and not call.is_sot:
            self.unchecked_changes.update(guard.name for guard in changed_guards)
        return None

    def select_error(self) -> str | None:
        """Count a call that raised, and return the reason to check it, or None."""
        return "raised an exception" if self._error_counts.is_due("error") else None


def _is_change_due(call: LiveCall, changed_guards: Sequence[Guard], counts: _ProgramCounts) -> bool:
    """Count a change of each of `changed_guards`, and return whether any of these changes is checked.

    A guard that keeps changing is sampled: had an earlier value caused a mismatch, it would no longer be checked.
    """
    assert call.specialization
    indices = _CALL_INDICES if call.is_sot else _DENSE_CALL_INDICES  # SOT has guards of its own
    is_due = not changed_guards and counts.is_due("change", indices)  # a guard has its old value again
    for guard in changed_guards:
        is_due |= counts.is_due(("change", guard.name), indices)
        is_due |= call.index - counts.checked_indices.get(guard.name, 0) >= _MAX_CHANGE_INTERVAL
        if not call.is_sot and isinstance(value := guard.read_value(), int | float | np.integer | np.floating):
            # A comparison with one of the model's numbers has one result within each of these intervals.
            thresholds = call.specialization.thresholds
            interval_index = bisect_left(thresholds, value) + bisect_right(thresholds, value)
            is_due |= counts.is_due((guard.name, interval_index), _FIRST_INDEX)
    return is_due


def _get_call_indices(specialization: Specialization) -> frozenset[int]:
    if specialization.has_conditional_parameters:
        return _DENSE_CALL_INDICES
    return _CONTROL_FLOW_CALL_INDICES if specialization.has_control_flow else _CALL_INDICES


def _join_names(guards: Sequence[Guard]) -> str:
    return format_list([f"`{guard.name}`" for guard in guards], 2) if guards else ""


def _get_signature(call: LiveCall) -> Hashable:
    arguments = (*call.arguments.args, *call.arguments.kwargs.values())
    return tuple(tuple(argument.shape) for argument in arguments if hasattr(type(argument), "stop_gradient"))
