"""Holds the eager and static runs of one sequence of calls, and compares their outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..base.span import Span
from ..engines.run_kind import FULL_GRAPH, RunKind
from ..ir.graph import Program
from ..isolation.debug_target import Call
from ..recording.events import Event
from ..recording.run import Failure, NotExported, Run
from ..recording.store import Store, build_disk_full_error
from .alignment import Timeline, TimelineNode, ValuePair, pair_leaves
from .argument_items import pair_argument_items
from .cancellation import apply_gradient_tolerance
from .comparison import build_mismatch, build_static_mismatch
from .dependence import DependenceGraph, Origin, find_graph_headers
from .result_types import compare_result_type
from .state_comparison import pair_state

# The `variable` of the pair that describes a latent fault.
FROZEN, LOST = "frozen", "lost"


class ComparedOutput(NamedTuple):
    """One tensor or value that a call returned, one gradient, or one state variable that a call changed."""

    call: int
    pair: ValuePair

    @property
    def is_gradient(self) -> bool:
        """Whether this is a gradient."""
        return self.pair.variable == "grad"

    @property
    def is_returned(self) -> bool:
        """Whether this is a leaf of the returned value."""
        return self.pair.variable == "output"

    @property
    def is_state(self) -> bool:
        """Whether this is a state variable, in which case `pair.variable` is its `StateKind`."""
        return not (self.is_returned or self.is_gradient or self.is_latent)

    @property
    def is_latent(self) -> bool:
        """Whether this is a frozen value or a lost write that a result depends on, although the results agree."""
        return self.pair.variable in (FROZEN, LOST)


def compare_outputs(eager: Run, static: Run, store: Store) -> list[ComparedOutput]:
    """Compare the results, gradients and state variables of each call that both runs completed."""
    outputs = []
    for call, static_result in static.results.items():
        if eager_result := eager.results.get(call):
            pairs = pair_leaves("output", eager_result.outputs, static_result.outputs, store)
            if not static_result.is_exported:  # an exported model returns only tensors
                pairs = [compare_result_type(pair, store) for pair in pairs]
            gradient_pairs = pair_leaves("grad", eager_result.gradients, static_result.gradients, store)
            eager_gradients = dict(eager_result.gradients)
            pairs += [apply_gradient_tolerance(pair, eager_gradients, store) for pair in gradient_pairs]
            pairs = [pair for pair in pairs if not (pair.static and pair.static.type == NotExported.__name__)]
            outputs += [ComparedOutput(call, _require_comparison(pair, store)) for pair in pairs]
            static_outputs = dict(static_result.outputs)
            missing_leaf = next((leaf for leaf in eager_result.outputs if leaf[0] not in static_outputs), None)
            if missing_leaf and not any(pair.is_mismatch for pair in pairs):
                comparison = build_static_mismatch("missing")
                outputs.append(ComparedOutput(call, ValuePair("output", *missing_leaf, None, comparison)))
            states = eager_result.state, static_result.state
            state_pairs = (*pair_state(*states, store), *pair_argument_items(*states, store))
            outputs += [ComparedOutput(call, pair) for pair in state_pairs]
    return outputs


def _require_comparison(pair: ValuePair, store: Store) -> ValuePair:
    """Return `pair` with a comparison of its full values, which an output needs and an intermediate value does not."""
    keys = [value_info.key for value_info in (pair.eager, pair.static) if value_info]
    if pair.comparison and pair.comparison.status == "rounding" and not all(map(store.has_data, keys)):
        raise build_disk_full_error()
    if pair.comparison is None and pair.eager and pair.static:
        if pair.static.is_in_graph:
            return pair._replace(comparison=build_static_mismatch("a graph value with no data"))
        if pair.eager.kind != pair.static.kind:
            return pair._replace(comparison=build_mismatch(f"a {pair.eager.type}", f"a {pair.static.type}"))
    return pair


@dataclass(eq=False)
class RunComparison:
    """The eager, unprobed and probed runs of `calls`, with their alignment and their mismatches."""

    calls: tuple[Call, ...]
    eager: Run
    unprobed: Run  # with no probes; the verdict rests on it
    probed: Run | None
    store: Store
    run_kind: RunKind = FULL_GRAPH  # of the unprobed run; a probed one is always `FULL_GRAPH`
    trial_calls: list[Call] = field(default_factory=list)  # additional generated calls, which all matched
    has_rounding_overrides: bool = False
    notes: list[str] = field(default_factory=list)
    # For each root cause, whether its error comes only from its inputs.
    is_error_inherited: dict[TimelineNode, bool | None] = field(default_factory=dict)
    fresh_programs: Sequence[Program] = ()  # of a matching new conversion, if `unprobed` ran cached ones
    latent_chain: tuple[Origin, ...] = ()  # from a latent fault to the result that depends on it
    failure_site: Event | None = None  # found by experiment, for a failure that has no source location

    @property
    def converts_target(self) -> bool:
        """Whether the target was converted, and not only the `to_static` functions that it calls."""
        return all(call.converts_target for call in self.calls)

    @property
    def failure(self) -> Failure | None:
        """The failure of the eager run, or else that of the unprobed run."""
        return self.eager.failure or self.unprobed.failure

    @cached_property
    def outputs(self) -> list[ComparedOutput]:
        """The compared outputs of the unprobed run, or of the probed run if only that has a mismatch."""
        runs = [run for run in (self.unprobed, self.probed if self.run_kind.is_full_graph else None) if run]
        outputs_by_run = [compare_outputs(self.eager, run, self.store) for run in runs]
        return next(
            (outputs for outputs in outputs_by_run if any(output.pair.is_mismatch for output in outputs)),
            outputs_by_run[0],
        )

    @property
    def mismatches(self) -> list[ComparedOutput]:
        """The outputs that differ beyond the tolerance."""
        return [output for output in self.outputs if output.pair.is_mismatch]

    @property
    def is_match(self) -> bool:
        """Whether there is neither a failure nor a mismatch."""
        return not (self.failure or self.mismatches)

    @property
    def first_faulty_call(self) -> int:
        """The index of the call that failed, or else of the first call with a mismatch. `is_match` must be False."""
        return self.failure.call if self.failure else self.mismatches[0].call

    def add_latent_fault(self, pair: ValuePair, chain: tuple[Origin, ...]) -> None:
        """Count `pair`, at the first statement of `chain`, as a mismatch."""
        node = chain[0].node
        self.latent_chain = chain
        self.outputs.append(ComparedOutput(node.event.call, pair))
        node.pairs = [
            pair._replace(variable=node_pair.variable) if node_pair.name == pair.name else node_pair
            for node_pair in node.pairs
        ]

    def mark_as_rounding(self, call: int, is_rounding: Callable[[ValuePair], bool], note: str) -> None:
        """Reclassify each mismatch of `call` that satisfies `is_rounding`, with `note` as the reason."""

        def mark_pair(pair: ValuePair) -> ValuePair:
            if pair.comparison and pair.is_mismatch and is_rounding(pair):
                return pair._replace(comparison=pair.comparison.mark_as_rounding(note))
            return pair

        self.has_rounding_overrides = True
        self.outputs[:] = [
            ComparedOutput(call, mark_pair(output.pair)) if output.call == call else output for output in self.outputs
        ]
        for node in self.timeline.nodes:
            if node.event.call == call:
                node.pairs = list(map(mark_pair, node.pairs))

    @property
    def sites(self) -> list[Event]:
        """The events of the statements as conversion ran them."""
        return self.probed.sites if self.probed else []

    def get_site(self, node: TimelineNode) -> Event | None:
        """Return the latest event that conversion recorded for the statement of `node`."""
        return self._latest_sites.get(_get_site_key(node.event))

    @cached_property
    def _latest_sites(self) -> dict[tuple[str, str, Span], Event]:
        return {_get_site_key(site): site for site in self.sites}

    @cached_property
    def unexecuted_call(self) -> int | None:
        """The index of the call whose program never ran, so that only its conversion has events."""
        failure = self.probed.failure if self.probed else None
        if self.probed is None or failure is None or failure.phase == "backward":
            return None
        has_run = any(event.call == failure.call and not event.enters_target for event in self.probed.events)
        return None if has_run and failure.phase == "run" else failure.call

    @cached_property
    def timeline(self) -> Timeline:
        """The alignment of the eager run with the probed run."""
        static = self.probed.events if self.probed else []
        if self.unexecuted_call is not None:
            static = [event for event in static if event.call != self.unexecuted_call]
            static += [site for site in self.sites if site.call == self.unexecuted_call]
        is_truncated = self.eager.is_truncated or bool(self.probed and self.probed.is_truncated and not self.failure)
        return Timeline(self.eager.events, static, self.store, is_truncated=is_truncated)

    @cached_property
    def dependence(self) -> DependenceGraph:
        """The dependence graph of `timeline`."""
        return DependenceGraph(self.timeline)

    @cached_property
    def graph_headers(self) -> set[Span]:
        """The locations of the branches and loops that became ops."""
        return find_graph_headers(self.sites)

    @cached_property
    def exit_nodes(self) -> dict[int, TimelineNode]:
        """The node at which the target returned, by call."""
        return {node.event.call: node for node in self.timeline.nodes if node.event.exits_target}


def _get_site_key(event: Event) -> tuple[str, str, Span]:
    return event.role, event.layer, event.statement.span
