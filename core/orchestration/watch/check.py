"""Compares one of the user's calls with the eager function, and diagnoses a mismatch.

The call itself is recorded in the user's process. Every other run starts from a snapshot of the state before it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...analysis.run_comparison import RunComparison, compare_outputs
from ...base.errors import Dy2labError
from ...diagnosis.causes.lost_gradient import build_lost_gradient_finding
from ...diagnosis.causes.stale_guard import build_stale_finding, group_changes
from ...engines.job_backend import RunFuture
from ...engines.live_calls import LiveCall, LostGradient, RecordedCall, find_user_location
from ...engines.run_kind import EAGER, FULL_GRAPH, RunKind
from ...engines.target import build_target_context
from ...engines.workers.backend import WorkerBackend
from ...isolation.debug_target import Call, OutputGradients
from ...recording.run import Run
from ...recording.store import DEFAULT_BUDGET_BYTES
from ...report.model import Report
from ..comparisons import run_all_comparisons, run_and_compare
from ..conclusion import build_conclusion
from ..debugger import build_report
from ..experiments import Experiments
from ..scheduler import RunOptions, RunScheduler
from ..stages import get_stage
from ..stages.deployment_stage import Conclusion, DeploymentStage, FaultDiagnosis, StageContext, StageFault

_MAX_EXPERIMENT_COUNT = 4  # of groups of changed guards that are tried one by one
_ROUNDING_MULTIPLE = 4.0  # of an error that was shown to be rounding error in an earlier call


class EagerError(Dy2labError):
    """The eager function does not complete the call."""


class CheckResult(NamedTuple):
    """The result of one check."""

    report: Report  # of this call alone
    error: float | None
    has_gradients: bool
    rounding_errors: Mapping[str, float] = {}  # beyond the tolerance but shown to be rounding error, by output
    stale_names: frozenset[str] = frozenset()  # of the guards that cause the fault


class _SnapshotScheduler(RunScheduler):
    """A scheduler that runs nothing in the user's process, and whose options are set after the snapshot."""

    output_gradients: OutputGradients | None = None  # of the user's backward pass

    def start_run(self, calls: Sequence[Call], run_kind: RunKind, **fields: Any) -> RunFuture:
        if self.options.grad:  # a generated second conversion would discard the gradients of the call before it
            gradients = None if fields.get("truncation") else self.output_gradients  # that run has other outputs
            calls = [call._replace(output_gradients=gradients, reconverts=False) for call in calls]
        return super().start_run(calls, run_kind, **{"grad": self.options.grad, **fields})

    def raise_eager_error(self, eager: Run, calls: Sequence[Call]) -> None:
        if failure := eager.failure:
            raise EagerError(f"The eager function fails.\n{failure.error_type or failure.kind}: {failure.reason}")


class CallCheck:
    """The check of `call`. It is created before the call runs, or after it has raised.

    Its stages are `end_recording`, `start_eager_run`, `finish` and `close`. The user's code continues between them.
    """

    def __init__(self, call: LiveCall, reason: str, timeout: float | None) -> None:
        self.index, self.reason = call.index, reason
        self.analyzes_state = self.has_raised = False
        self._live_state = call.capture_state()
        context = build_target_context(call.function, [call.arguments], None, find_user_location())
        debug_target = replace(context.debug_target, target=call.function, live_state=self._live_state)
        self._stage = get_stage(context.wrapper_mode or FULL_GRAPH.name)
        options = RunOptions(
            self._stage.run_kind, False, timeout, True, DEFAULT_BUDGET_BYTES, None, has_side_effects=False
        )
        live_guards = call.specialization.guards.get_values() if call.specialization else ()
        context = replace(context, debug_target=debug_target, live_guards=live_guards)
        self._scheduler = _SnapshotScheduler(context, options, lambda _: None)
        assert isinstance(self._scheduler.job_backend, WorkerBackend)
        self._backend = self._scheduler.job_backend
        self.recording = call.start_recording(debug_target, self._scheduler.store)  # while the snapshot starts
        self._backend.detach_from_caller()
        self._call = Call(0)
        self._recorded: RecordedCall | None = None
        self.eager_future: RunFuture | None = None
        self.keeps_snapshot = False  # for the stepper of its report

    def end_recording(self) -> None:
        """Remove the hooks from the user's tensors, and keep what they have recorded."""
        self._recorded = self.recording.finish()

    def start_eager_run(self) -> None:
        """Start the eager run in a worker, with the output gradients of the user's backward pass."""
        assert self._recorded
        self._scheduler.output_gradients = self._recorded.output_gradients
        self._set_options(grad=self._recorded.output_gradients is not None)
        self.eager_future = self._scheduler.start_run([self._call], EAGER)

    def is_eager_running(self) -> bool:
        """Return whether `finish` would have to wait for the eager run."""
        return self._backend.has_running_job()

    def is_exiting(self) -> bool:
        """Return whether `close` would have to wait for the snapshot to exit."""
        return self._backend.has_snapshot

    def close(self) -> None:
        """Stop the recording, and end the processes of this check."""
        try:
            if self._recorded is None:
                self.end_recording()
        finally:
            self._backend.close()

    def finish(self, rounding_errors: Mapping[str, float], reported_names: Collection[str]) -> CheckResult | None:
        """Compare the call. Return None if it has no fault other than that of the guards in `reported_names`."""
        result = self._compare_call(rounding_errors, reported_names)
        self.keeps_snapshot = bool(result and result.report.stepper)
        if self.keeps_snapshot:
            self._backend.finish()
        else:
            self._backend.request_exit()
        return result

    def _compare_call(
        self, rounding_errors: Mapping[str, float], reported_names: Collection[str]
    ) -> CheckResult | None:
        scheduler, recorded = self._scheduler, self._recorded
        assert recorded and self.eager_future
        eager = scheduler.wait_for_eager_run(self.eager_future)
        scheduler.raise_eager_error(eager, [self._call])
        if reported_names:
            return self._find_stale_guards(eager, None, reported_names)
        if self.analyzes_state and (fault := self._analyze_repeated_calls()):
            return fault
        comparison = self._build_comparison(eager, recorded.run)
        if recorded.lost_gradient:
            return self._build_lost_gradient_fault(eager, recorded.run, recorded.lost_gradient)
        if not recorded.run.results or not _is_within_rounding(comparison, rounding_errors):
            comparison = self._repeat_call(eager, recorded)
            if not _is_within_rounding(comparison, rounding_errors):
                return self._diagnose_mismatch(comparison)
        return self._build_match(comparison)

    def _repeat_call(self, eager: Run, recorded: RecordedCall) -> RunComparison:
        """Run the user's program in a worker, which isolates this call's gradients and orders its random ops."""
        changes = () if self._backend.is_forking else range(len(self._live_state.changes))  # a spawned one converts
        call = self._call._replace(converts_target=False, reverted_changes=tuple(changes))
        repeated = self._run_static(call, FULL_GRAPH, records_programs=True)
        if recorded.run.results and repeated.results and not recorded.drew_random_numbers:
            # A race may not recur, so the user's own outputs count.
            repeated.results[0] = recorded.run.results[0]._replace(gradients=repeated.results[0].gradients)
        return self._build_comparison(eager, repeated)

    def _diagnose_mismatch(self, comparison: RunComparison) -> CheckResult:
        """Find out whether the program of `comparison` is out of date, or a new conversion has the same fault."""
        scheduler, run_kind = self._scheduler, self._stage.run_kind
        if self._live_state.changes and _are_different(
            comparison.unprobed, self._run_static(self._call, run_kind), scheduler
        ):
            if fault := self._find_stale_guards(comparison.eager, comparison.unprobed, ()):
                return fault
        fresh = run_and_compare(scheduler, [self._call], run_kind)
        if not fresh.is_match:
            return self._build_fault(fresh)
        if not _are_different(comparison.unprobed, fresh.unprobed, scheduler):
            errors = {pair.name: pair.comparison.error or 0.0 for _, pair in comparison.mismatches if pair.comparison}
            return self._build_match(fresh)._replace(rounding_errors=errors)
        if fault := self._analyze_repeated_calls(reports_trials=self.has_raised):
            return fault
        cached = RunComparison(fresh.calls, fresh.eager, comparison.unprobed, fresh.probed, fresh.store, run_kind)
        cached.fresh_programs = fresh.unprobed.programs
        return self._build_fault(cached)

    def _find_stale_guards(self, eager: Run, cached: Run | None, reported_names: Collection[str]) -> CheckResult | None:
        """Convert the function with the old values of the changed guards, and report those that cause a mismatch.

        `cached` is the run of the user's program, which has a mismatch; None if an earlier fault causes one anyway.
        """
        changes, scheduler, is_sot = self._live_state.changes, self._scheduler, self._stage.run_kind.is_sot
        groups = [group for group in group_changes(changes) if changes[group[0]].guard.name not in reported_names]
        if is_sot and not self._build_comparison(eager, self._run_static(self._call)).is_match:
            return cached and self._locate_without_probes(cached, groups)
        if is_sot or cached is None or len(groups) > 1:
            runs = {group: self._run_static(self._revert_groups([group])) for group in groups[:_MAX_EXPERIMENT_COUNT]}
            # SOT has compiled again after some of the changes, so a group must also give the user's own results.
            stale_groups = [
                group
                for group, run in runs.items()
                if not self._build_comparison(eager, run).is_match
                and not (is_sot and (cached is None or _are_different(cached, run, scheduler)))
            ]
            groups = stale_groups if stale_groups or is_sot or cached is None else groups
        call = self._revert_groups(groups)
        if not groups or (comparison := run_and_compare(scheduler, [call], FULL_GRAPH)).is_match:
            return None
        self._set_options(run_kind=FULL_GRAPH)
        return self._build_fault(comparison)

    def _revert_groups(self, groups: Sequence[tuple[int, ...]]) -> Call:
        return self._call._replace(reverted_changes=tuple(index for group in groups for index in group))

    def _locate_without_probes(self, cached: Run, groups: Sequence[tuple[int, ...]]) -> CheckResult:
        """Report the changed guards of a function that only SOT converts. The eager run gives the line."""
        guards = {group: self._live_state.changes[group[0]].guard for group in groups}
        # SOT guards what the model's own code reads, but not what Paddle's layers and tensors hold.
        unguarded = [group for group, guard in guards.items() if guard.is_in_framework and guard.key != "training"]
        scheduler, call = self._scheduler, self._revert_groups(unguarded or groups)
        eager = scheduler.wait_for_eager_run(scheduler.start_run([call], EAGER, records_statements=True))
        comparison = RunComparison((call,), eager, cached, None, scheduler.store, self._stage.run_kind)
        return self._build_fault(comparison, replace(self._stage, locate_fault=_locate_stale_read, annotate=None))

    def _analyze_repeated_calls(self, *, reports_trials: bool = False) -> CheckResult | None:
        """Search for state that conversion froze, as `debug` does. One call from equal state cannot show it."""
        grad = self._scheduler.options.grad
        self._set_options(grad=False)  # the user's gradients belong to one call
        try:
            comparison = run_all_comparisons(self._scheduler)
            faulty_call = None if comparison.is_match else comparison.calls[comparison.first_faulty_call]
            # The user's loop may never use another size, or convert again.
            if faulty_call and (reports_trials or not (faulty_call.shapes or faulty_call.reconverts)):
                return self._build_fault(comparison)
        except EagerError:  # it accepts only one call with these arguments
            pass
        self._set_options(grad=grad)
        return None

    def _set_options(self, **options: Any) -> None:
        self._scheduler.options = replace(self._scheduler.options, **options)

    def _run_static(self, call: Call, run_kind: RunKind = FULL_GRAPH, **job_fields: Any) -> Run:
        return self._scheduler.wait_for_static_run(self._scheduler.start_run([call], run_kind, **job_fields))

    def _build_comparison(self, eager: Run, static: Run) -> RunComparison:
        return RunComparison((self._call,), eager, static, None, self._scheduler.store, self._stage.run_kind)

    def _build_fault(self, comparison: RunComparison, stage: DeploymentStage | None = None) -> CheckResult:
        scheduler, changes = self._scheduler, self._live_state.changes
        conclusion = build_conclusion(scheduler, stage or get_stage(comparison.run_kind.name), comparison)
        return CheckResult(
            build_report(scheduler, conclusion),
            _get_max_error(comparison),
            scheduler.options.grad,
            stale_names=frozenset(changes[index].guard.name for index in comparison.calls[0].reverted_changes),
        )

    def _build_lost_gradient_fault(self, eager: Run, recorded: Run, lost_gradient: LostGradient) -> CheckResult:
        # The recorded gradients include those of other calls.
        results = {call: result._replace(gradients=()) for call, result in recorded.results.items()}
        comparison = self._build_comparison(eager, replace(recorded, results=results))
        steps = Experiments(self._scheduler, comparison).step_list.steps
        conclusion = Conclusion("diverged", "", [build_lost_gradient_finding(lost_gradient)], [], steps, comparison)
        return CheckResult(build_report(self._scheduler, conclusion), None, has_gradients=True)

    def _build_match(self, comparison: RunComparison) -> CheckResult:
        if comparison.mismatches:
            comparison.mark_as_rounding(0, lambda _: True, "rounding: it had a similar error in an earlier call")
        steps = Experiments(self._scheduler, replace(comparison, probed=None)).step_list.steps
        report = build_report(self._scheduler, Conclusion("match", "", [], [], steps, comparison))
        return CheckResult(replace(report, stepper=None), _get_max_error(comparison), self._scheduler.options.grad)


def _locate_stale_read(context: StageContext, fault: StageFault) -> FaultDiagnosis:
    return FaultDiagnosis([build_stale_finding(fault.comparison, context.scheduler.target_context)])


def _is_within_rounding(comparison: RunComparison, rounding_errors: Mapping[str, float]) -> bool:
    errors = ((pair.name, pair.comparison and pair.comparison.error) for _, pair in comparison.mismatches)
    return not comparison.failure and all(
        error and error <= _ROUNDING_MULTIPLE * rounding_errors.get(name, 0.0) for name, error in errors
    )


def _are_different(first: Run, second: Run, scheduler: RunScheduler) -> bool:
    """Return whether two static runs of one call have different results."""
    if first.failure or second.failure:
        return not (first.failure and second.failure)
    return any(output.pair.is_mismatch for output in compare_outputs(first, second, scheduler.store))


def _get_max_error(comparison: RunComparison) -> float | None:
    """Return the largest error of the outputs, or None if a mismatch has no measurable one."""
    errors = [output.pair.comparison.error for output in comparison.outputs if output.pair.comparison]
    return None if comparison.failure or None in errors else max(filter(None, errors), default=0.0)
