"""The runs that decide the verdict."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..analysis.latent.propagation import find_latent_fault
from ..analysis.latent.sources import find_replayed_nodes
from ..analysis.run_comparison import RunComparison
from ..engines.export_options import ExportOptions
from ..engines.run_kind import EAGER, FULL_GRAPH, RunKind
from ..isolation.debug_target import Call
from ..recording.run import Run
from .cached_programs import add_fresh_programs
from .gradient_paths import check_gradient_paths
from .rounding import classify_rounding_errors
from .scheduler import RunScheduler
from .trials import TrialResults, has_python_state, run_trials


def run_all_comparisons(scheduler: RunScheduler) -> RunComparison:
    """Return the comparison of the last stage. A target that calls wrapped functions first runs as written."""
    if _may_call_wrapped_function(scheduler):
        comparison = find_fault(scheduler, converts_target=False)
        if "ran_wrapped_function" in comparison.unprobed.metadata and (
            not comparison.is_match or _is_driver(scheduler, comparison)
        ):
            return add_fresh_programs(scheduler, comparison)
    comparison = find_fault(scheduler, converts_target=True)
    if (
        comparison.is_match
        and (comparison.run_kind.is_full_graph or comparison.run_kind.is_sot)
        and scheduler.target_context.framework.has_cached_program(scheduler.target_context.debug_target.target)
    ):
        scheduler.report_progress("running the cached program")
        calls = tuple(call._replace(converts_target=False) for call in comparison.calls)
        cached = rerun_and_compare(scheduler, replace(comparison, calls=calls), FULL_GRAPH)
        if not cached.is_match:
            cached.fresh_programs = comparison.unprobed.programs
            return cached
    return comparison


def _may_call_wrapped_function(scheduler: RunScheduler) -> bool:
    target_context = scheduler.target_context
    if (
        target_context.wrapper_mode
        or target_context.has_spec
        or scheduler.options.export
        or not target_context.framework.is_paddle
    ):
        return False  # the user has chosen to convert the whole target
    return any(target_context.object_graph.find_instances(target_context.framework.static_function))


def _is_driver(scheduler: RunScheduler, comparison: RunComparison) -> bool:
    """Return whether the target is unconverted code around a wrapped model, such as a training step."""
    target_context = scheduler.target_context
    if any(chain[-1] == "backward" for event in comparison.eager.events for chain in event.statement.reads):
        return True
    has_wrapped_layer = any(
        issubclass(type(inspect.getattr_static(layer, "forward")), target_context.framework.static_function)
        for _, layer in target_context.object_graph.find_instances(target_context.framework.api.nn.Layer)
    )
    return has_wrapped_layer and not isinstance(
        target_context.debug_target.target, target_context.framework.api.nn.Layer
    )


def find_fault(scheduler: RunScheduler, *, converts_target: bool) -> RunComparison:
    """Compare the user's calls, then generated ones. If all match, search the recording for a latent fault."""
    comparison = _compare_calls(scheduler, converts_target)
    if not (comparison.is_match and comparison.probed):
        return comparison
    if has_python_state(comparison.eager) and not find_replayed_nodes(comparison, len(comparison.calls) - 1):
        # Frozen state shows only in a call that reuses a program.
        extra_call = comparison.calls[-1]._replace(is_generated=True)
        repeated = run_and_compare(scheduler, (*comparison.calls, extra_call), comparison.run_kind)
        if not _add_latent_fault(scheduler, repeated).is_match:
            return repeated
    return _add_latent_fault(scheduler, comparison)


def _add_latent_fault(scheduler: RunScheduler, comparison: RunComparison) -> RunComparison:
    if comparison.is_match and comparison.probed and (taint := find_latent_fault(comparison, scheduler.sources)):
        comparison.add_latent_fault(taint.pair, taint.chain)
    check_gradient_paths(scheduler, comparison)
    return comparison


def _compare_calls(scheduler: RunScheduler, converts_target: bool) -> RunComparison:
    input_count = len(scheduler.target_context.debug_target.inputs)
    # Python state that conversion froze shows only on a second call.
    calls = [Call(index) for index in range(input_count)] + [Call(0, is_generated=True)] * (input_count == 1)
    calls = [call._replace(converts_target=converts_target) for call in calls]
    trials: TrialResults | None = None

    def run_trials_once(matching: RunComparison) -> TrialResults:
        nonlocal trials
        if trials is None:
            scheduler.report_progress("trying other inputs")
            trials = run_trials(scheduler, matching)
        return trials

    comparison = run_and_compare(scheduler, calls, scheduler.options.run_kind, on_unprobed_match=run_trials_once)
    if not comparison.is_match:
        return comparison
    comparison.trial_calls, mismatching = run_trials_once(comparison)
    if mismatching is None:
        return comparison
    probed_comparison = run_and_compare(scheduler, mismatching.calls, comparison.run_kind)
    if not probed_comparison.is_match or probed_comparison.has_rounding_overrides:
        return probed_comparison
    # A race may not recur, so keep the run that had the mismatch.
    recorded = probed_comparison.unprobed
    unprobed = replace(
        mismatching.unprobed,
        conversions=recorded.conversions,
        programs=recorded.programs,
        diagnostics=recorded.diagnostics,
    )
    return replace(probed_comparison, unprobed=unprobed)


def run_and_compare(
    scheduler: RunScheduler,
    calls: Sequence[Call],
    run_kind: RunKind,
    *,
    requested_keys: frozenset[str] = frozenset(),
    on_unprobed_match: Callable[[RunComparison], object] | None = None,
) -> RunComparison:
    """Compare an eager, an unprobed and a probed run of `calls`. SOT has no probed run.

    The values of `requested_keys` are stored whatever the budget. If the first two runs match, `on_unprobed_match`
    receives their comparison while the probed run is in progress.
    """
    scheduler.report_progress("running eagerly")
    calls = tuple(calls)
    # With workers, the probed run starts without the eager run's in-place changes, which it seldom needs.
    starts_early = scheduler.runs_concurrently and not run_kind.is_sot and not requested_keys
    store_options: dict[str, Any] = {"requested_keys": requested_keys}
    if starts_early:
        store_options = {"shares_values": True, "budget": scheduler.compute_remaining_budget() // 2}
    eager_future = scheduler.start_run(calls, EAGER, records_statements=True, **store_options)
    unprobed_future = scheduler.start_run(calls, run_kind, records_programs=True)
    early_future = (
        scheduler.start_run(calls, FULL_GRAPH, records_statements=True, **store_options) if starts_early else None
    )
    eager = scheduler.wait_for_eager_run(eager_future)
    if scheduler.stream_outputs is None:
        scheduler.stream_outputs, scheduler.first_eager_run = eager.stream_outputs, (calls, eager)
    if eager.failure:
        if early_future:
            early_future.cancel()
        scheduler.job_backend.cancel()
        scheduler.raise_eager_error(eager, calls)
        return RunComparison(calls, eager, Run(), None, scheduler.store, run_kind)
    scheduler.report_progress("converting")
    probed_future = early_future
    if not (probed_future or run_kind.is_sot):
        probed_future = scheduler.start_probed_run(calls, eager, requested_keys=requested_keys)
    unprobed = scheduler.wait_for_static_run(unprobed_future)
    unprobed_comparison = RunComparison(calls, eager, unprobed, None, scheduler.store, run_kind)
    if on_unprobed_match and unprobed_comparison.is_match:
        on_unprobed_match(unprobed_comparison)
    probed = probed_future and scheduler.wait_for_static_run(probed_future)
    if early_future and probed and _has_missed_mutation(eager, probed):
        probed = scheduler.wait_for_static_run(scheduler.start_probed_run(calls, eager))
    comparison = RunComparison(calls, eager, unprobed, probed, scheduler.store, run_kind)
    scheduler.report_progress("comparing")
    if not requested_keys and (omitted_keys := _find_omitted_keys(comparison)):
        return run_and_compare(scheduler, calls, run_kind, requested_keys=omitted_keys)
    return classify_rounding_errors(scheduler, comparison)


def _has_missed_mutation(eager: Run, probed: Run) -> bool:
    """Return whether `probed` converted a statement without recording an in-place change that it made in `eager`."""
    mutations = eager.find_inplace_changes()
    return any(
        not mutations[site.statement.span] <= {tuple(write.name.split(".")) for write in site.writes}
        for site in probed.sites
        if site.statement.span in mutations and site.role == "statement" and not site.raised
    )


def rerun_and_compare(
    scheduler: RunScheduler, comparison: RunComparison, run_kind: RunKind, export_options: ExportOptions | None = None
) -> RunComparison:
    """Run the calls of `comparison` as `run_kind`, and compare them with the same eager run."""
    export_options = export_options or scheduler.export_options
    future = scheduler.start_run(comparison.calls, run_kind, records_programs=True, export=export_options)
    unprobed = scheduler.wait_for_static_run(future)
    rerun = RunComparison(comparison.calls, comparison.eager, unprobed, comparison.probed, scheduler.store, run_kind)
    classify_rounding_errors(scheduler, rerun)
    return _add_latent_fault(scheduler, rerun) if comparison.latent_chain else rerun


def _find_omitted_keys(comparison: RunComparison) -> frozenset[str]:
    """Return the keys of the values near the first unequal pair that did not fit in the budget."""
    store = comparison.store
    if not store.has_omitted_data():
        return frozenset()
    pairs = [
        (pair.eager.key, pair.static.key, pair.is_mismatch)
        for node in comparison.timeline.nodes
        for pair in node.pairs
        if pair.eager and pair.static
    ]
    unequal_indices = [
        index
        for index, (eager_key, static_key, _) in enumerate(pairs)
        if eager_key != static_key and eager_key and static_key
    ]
    first = next((index for index in unequal_indices if pairs[index][2]), next(iter(unequal_indices), None))
    nearby_pairs = pairs[max(0, first - 2) : first + 3] if first is not None else []
    return frozenset(
        key
        for eager_key, static_key, _ in nearby_pairs
        for key in (eager_key, static_key)
        if key and store.get_entry(key) and not store.has_data(key)
    )
