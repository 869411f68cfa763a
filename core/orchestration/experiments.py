"""The steps and the findings of one run comparison, and the additional runs that they require."""

from __future__ import annotations

from functools import cached_property

from ..analysis.alignment import TimelineNode, ValuePair
from ..analysis.comparison import compare_values
from ..analysis.run_comparison import RunComparison
from ..base.span import Span
from ..diagnosis import bisection
from ..diagnosis.findings import Diagnosis
from ..diagnosis.located_fault import LocatedFault
from ..diagnosis.stages.sot import pair_subgraph_outputs
from ..diagnosis.steps import StepList
from ..engines.isolated_operations import IsolationRequest, build_isolation_run_kind
from ..engines.run_kind import EAGER, Execution
from .scheduler import RunScheduler


class Experiments:
    """Reruns the calls of `comparison` with other options. It implements `Experimenter`."""

    def __init__(self, scheduler: RunScheduler, comparison: RunComparison) -> None:
        self._scheduler, self._comparison = scheduler, comparison
        self.target_context, self.run_kind = scheduler.target_context, scheduler.options.run_kind
        self._reruns: dict[tuple[bool, bool], RunComparison] = {}
        self._bisections: dict[Span, Span | None] = {}

    @cached_property
    def step_list(self) -> StepList:
        subgraph_outputs = list(pair_subgraph_outputs(self._comparison, self._scheduler.sources))
        return StepList(self._comparison, self.target_context.definition, self._gradient_pairs, subgraph_outputs)

    def locate_faults(self) -> list[LocatedFault]:
        """Return the faults of the comparison, with their hypotheses. No repair is verified."""
        diagnosis = Diagnosis(self._comparison, self.step_list, self._gradient_pairs, self._scheduler.sources, self)
        self._comparison.failure_site = bisection.find_failure_site(self._scheduler, self._comparison)
        return diagnosis.locate_faults()

    def run_isolated(self, request: IsolationRequest) -> RunComparison:
        """Run each operation of `request` alone, eagerly and converted, in one call each."""
        scheduler = self._scheduler
        scheduler.report_progress("running a statement alone")
        *earlier_calls, call = (
            call._replace(converts_target=True, reconverts=False) for call in self._comparison.calls[: request.call + 1]
        )
        calls = (*earlier_calls, *[call] * len(request.operation_list.operations))
        eager_future, static_future = (
            scheduler.start_run(calls, build_isolation_run_kind(request, execution), grad=False)
            for execution in (Execution.EAGER, Execution.FULL_GRAPH)
        )
        eager, static = scheduler.wait_for_eager_run(eager_future), scheduler.wait_for_static_run(static_future)
        return RunComparison(calls, eager, static, None, scheduler.store)

    def locate_by_bisection(self, location: Span) -> Span | None:
        """Return the statement that makes the loop or the function at `location` fail to convert, or None."""
        if location not in self._bisections:
            self._bisections[location] = bisection.locate_by_bisection(self._scheduler, self._comparison, location)
        return self._bisections[location]

    def rerun_calls(self, *, convert_per_call: bool = False, use_spec: bool = True) -> RunComparison:
        """Convert the model again, run the same calls with probes, and compare them with the eager run."""
        scheduler, calls, eager = self._scheduler, self._comparison.calls, self._comparison.eager
        if (convert_per_call, use_spec) not in self._reruns:
            scheduler.report_progress("converting for each call" if convert_per_call else "converting without the spec")
            future = scheduler.start_probed_run(calls, eager, convert_per_call=convert_per_call, use_spec=use_spec)
            run = scheduler.wait_for_static_run(future)
            self._reruns[convert_per_call, use_spec] = RunComparison(calls, eager, run, run, scheduler.store)
        return self._reruns[convert_per_call, use_spec]

    @cached_property
    def _gradient_pairs(self) -> list[tuple[TimelineNode, ValuePair]]:
        """The gradients of intermediate values. They need separate runs: a hook's copy hides a write through a view."""
        scheduler, comparison, store = self._scheduler, self._comparison, self._scheduler.store
        if not scheduler.options.grad or comparison.failure or comparison.probed is None:
            return []
        if comparison.eager.changes_tensors_in_place:
            return []
        scheduler.report_progress("comparing gradients")
        eager_future = scheduler.start_run(comparison.calls, EAGER, records_statements=True, records_gradients=True)
        static_future = scheduler.start_probed_run(comparison.calls, comparison.eager, records_gradients=True)
        eager, static = scheduler.wait_for_eager_run(eager_future), scheduler.wait_for_static_run(static_future)
        if eager.failure or static.failure or len(eager.events) != len(comparison.eager.events):
            return []
        timeline = RunComparison(comparison.calls, eager, static, static, store).timeline
        eager_event_ids = {id(node.static): id(node.eager) for node in timeline.nodes}
        static_gradients = {
            (eager_event_ids.get(id(static.events[index])), name): gradient
            for index, name, gradient in static.gradients
        }
        nodes_by_event_id = {id(node.eager): node for node in comparison.timeline.nodes}
        pairs = []
        for index, name, eager_gradient in eager.gradients:
            static_gradient = static_gradients.get((id(eager.events[index]), name))
            if static_gradient and (node := nodes_by_event_id.get(id(comparison.eager.events[index]))):
                result = compare_values(eager_gradient, static_gradient, store)
                pairs.append((node, ValuePair(name, f"grad({name})", eager_gradient, static_gradient, result)))
        return pairs
