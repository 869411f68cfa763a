"""Generated calls, for faults that the user's calls do not show: repeats, and other input sizes."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from ..analysis.run_comparison import RunComparison
from ..engines.run_kind import EAGER
from ..isolation.debug_target import Call
from ..isolation.specs import generate_size_trials
from ..recording.events import VariableLocation
from ..recording.run import Run
from .scheduler import RunScheduler
from .threshold_trials import generate_threshold_trials

_MAX_REPEAT_COUNT = 24  # for intermittent faults
_REPEAT_COST_LIMIT = 20_000_000  # tensor elements, over all repeats
_STATEMENT_COST = 10_000  # in tensor elements


class TrialResults(NamedTuple):
    """The result of `run_trials`."""

    accepted_calls: list[Call]  # those that the eager model accepts; only these affect the verdict
    mismatch: RunComparison | None  # of the calls up to the first mismatch or failure


def run_trials(scheduler: RunScheduler, comparison: RunComparison, *, repeat: bool = False) -> TrialResults:
    """Compare generated calls without probes. With `repeat`, the last input is repeated even if no state changes."""
    run_kind = scheduler.options.run_kind
    trials = _select_trial_calls(scheduler, comparison, repeat)
    preceding_calls = comparison.calls if any(not trial.shapes for trial in trials) else ()
    while trials:
        calls = (*preceding_calls, *trials)
        eager_future = scheduler.start_run(calls, EAGER, skip_errors=True)
        static_future = scheduler.start_run(calls, run_kind)
        eager = scheduler.wait_for_eager_run(eager_future)
        accepted_calls = [trial for index, trial in enumerate(trials, len(preceding_calls)) if index in eager.results]
        if accepted_calls == trials:
            trial_comparison = RunComparison(
                calls, eager, scheduler.wait_for_static_run(static_future), None, scheduler.store, run_kind
            )
            if trial_comparison.is_match:
                return TrialResults(trials, None)
            first_faulty_call = min(
                fault.call for fault in (*trial_comparison.mismatches, trial_comparison.failure) if fault
            )
            return TrialResults(trials, replace(trial_comparison, calls=calls[: first_faulty_call + 1]))
        static_future.cancel()  # a call that raised may have changed state, so restart without it
        trials = accepted_calls
    return TrialResults([], None)


def _select_trial_calls(scheduler: RunScheduler, comparison: RunComparison, repeat: bool) -> list[Call]:
    debug_target, eager = scheduler.target_context.debug_target, comparison.eager
    input_index, repeat_count = len(debug_target.inputs) - 1, 0
    repeat = repeat or scheduler.options.run_kind.reuses_memory
    if repeat or eager.metadata.get("drew_in_python") or eager.changes_tensors_in_place or has_python_state(eager):
        repeat_count = min(int(_REPEAT_COST_LIMIT / _estimate_call_cost(eager)), _MAX_REPEAT_COUNT)
    keeps_state = any(write.location.scope != "local" for event in eager.events for write in event.writes)
    if keeps_state and len(comparison.unprobed.programs) >= len(comparison.calls):
        repeat_count = max(repeat_count, 1)  # no program has run twice yet
    trials = [Call(input_index, is_generated=True, converts_target=comparison.converts_target)] * repeat_count
    size_trials = generate_size_trials(debug_target, input_index)
    trials += size_trials + generate_threshold_trials(debug_target, size_trials, comparison, scheduler.sources)
    if scheduler.options.run_kind.is_full_graph and comparison.converts_target and _may_cache_tensors(eager):
        trials.append(Call(input_index, is_generated=True, reconverts=True))
    return trials


def _estimate_call_cost(eager: Run) -> float:
    """Return a measure of one call's work, in elements. Unlike its duration, this is the same in every run."""
    values = [value_info for event in eager.events for write in event.writes for _, value_info in write.leaves]
    values += [value.after for result in eager.results.values() for value in result.state]
    element_count = sum(math.prod(size or 1 for size in value_info.shape) for value_info in values if value_info.shape)
    return (1 + element_count + _STATEMENT_COST * len(eager.events)) / max(len(eager.results), 1)


def has_python_state(eager: Run) -> bool:
    """Return whether the calls draw from a Python generator, or store another Python number in each call."""
    numbers_by_call: dict[int, dict[tuple[VariableLocation, str], str | None]] = defaultdict(dict)
    for event in eager.events:
        for write in event.writes:
            if write.location.scope != "local":
                numbers = ((name, value_info) for name, value_info in write.leaves if value_info.kind == "number")
                numbers_by_call[event.call] |= {(write.location, name): value_info.key for name, value_info in numbers}
    first, *later = list(numbers_by_call.values()) or [{}]
    return bool(eager.draws) or any(first.get(name, key) != key for numbers in later for name, key in numbers.items())


def _may_cache_tensors(eager: Run) -> bool:
    """Return whether the first call may leave a tensor for later ones. Conversion would leave a graph value there."""
    first_call = [event for event in eager.events if event.call == 0]
    later_spans = {event.statement.span for event in eager.events if event.call > 0}
    stored_locations = set()
    for event in first_call:
        for write in event.writes:
            if any(value_info.is_tensor for _, value_info in write.leaves):
                if event.statement.span not in later_spans:
                    return True
                if write.location.scope in ("layer", "global") and not (write.in_place and write.value_info.is_tensor):
                    stored_locations.add(write.location)
    for event in eager.events:
        if event.call == 1:
            if any(read.locations[-1] in stored_locations for read in event.reads):
                return True
            stored_locations -= {write.location for write in event.writes}
    return False
