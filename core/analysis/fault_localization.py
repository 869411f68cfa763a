"""Finds root causes: the statements that have a mismatch and correct inputs."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import chain
from typing import Literal, NamedTuple, TypeVar

from ..base.span import Span
from ..recording.events import Event, ValueInfo, Write
from .alignment import TimelineNode, ValuePair, pair_leaves
from .comparison import compare_values
from .dependence import Origin
from .failures import find_failing_node, get_located_failure
from .run_comparison import ComparedOutput, RunComparison

MatchState = Literal["mismatch", "equal", "unknown"]


class RootCause(NamedTuple):
    """A statement at which a fault starts, with the dependence chain to its symptom."""

    node: TimelineNode
    chain: tuple[Origin, ...]  # from this node to the symptom
    is_condition: bool = False  # it is a condition with a different result on each side
    causes_failure: bool = False  # the failure is its symptom


HasNode = TypeVar("HasNode", RootCause, Origin)


class ReadPair(NamedTuple):
    """The values of one variable that a statement read on each side."""

    name: str
    eager: ValueInfo | None
    static: ValueInfo | None
    is_mismatch: bool


def pair_reads(node: TimelineNode, run_comparison: RunComparison) -> list[ReadPair]:
    """Compare the reads of `node`. If the program never ran the statement, use its reads at conversion."""
    static = node.static or run_comparison.get_site(node)
    eager_reads, static_reads = (
        {read.name: read.value_info for read in event.reads} if event else {} for event in (node.eager, static)
    )
    pairs = []
    for name in eager_reads | static_reads:
        comparison = (
            compare_values(eager_reads[name], static_reads[name], run_comparison.store)
            if name in eager_reads and name in static_reads
            else None
        )
        pairs.append(
            ReadPair(
                name, eager_reads.get(name), static_reads.get(name), bool(comparison and comparison.status == "differs")
            )
        )
    return pairs


def find_root_causes(run_comparison: RunComparison) -> list[RootCause]:
    """Return one root cause for each faulty line: those of the failure first, then the others in execution order."""
    roots: list[RootCause] = []
    if (failure := get_located_failure(run_comparison)) and (
        failing_node := find_failing_node(run_comparison, failure)
    ):
        # Generated code can evaluate a statement out of order, in which case no recorded value reaches it.
        is_out_of_order = failure.is_in_generated_code and failing_node not in run_comparison.timeline.static_order
        symptoms = [] if is_out_of_order else [Origin(failing_node)]
        candidates = _BackwardSearch(run_comparison, symptoms, failing_node).find_root_causes()
        failure_causes = [root for root in candidates if not _is_unrelated_to_failure(root, failing_node)] or [
            RootCause(failing_node, (Origin(failing_node),))
        ]
        roots += [root._replace(causes_failure=True) for root in failure_causes]
    roots += find_root_causes_of_calls(
        run_comparison, dict.fromkeys(output.call for output in run_comparison.mismatches if output.is_returned)
    )
    return _select_first_per_line(roots)


def _is_unrelated_to_failure(root: RootCause, failing_node: TimelineNode) -> bool:
    """Return whether `failing_node` asked a graph value for its data, and `root` has only another Python number.

    The statement then also fails with the eager number.
    """
    eager, static = failing_node.eager, failing_node.static
    mismatches = [pair for pair in root.node.pairs if pair.is_mismatch]
    kinds = {value_info.kind for pair in mismatches for value_info in (pair.eager, pair.static) if value_info}
    return bool(eager and static and static.raised and static.data_requests) and kinds == {"number"}


def find_state_root_cause(run_comparison: RunComparison, output: ComparedOutput) -> RootCause | None:
    """Return the root cause of a mismatch in the state variable `output`, or else the last statement that used it."""
    nodes = [node for node in run_comparison.timeline.nodes if node.event.call == output.call and node.eager]
    identity = output.pair.eager.identity if output.pair.eager else None
    # A later tensor can reuse the identity of a freed one, so the latest statement is the most reliable.
    statements = [node for node in reversed(nodes) if node.event.role == "statement"]
    writers = [
        Origin(node, write.name)
        for node in statements
        for write in node.event.writes
        if (write.in_place or write.location.scope != "local")
        and any(value_info.identity == identity for _, value_info in write.leaves)
    ]
    if roots := _BackwardSearch(run_comparison, writers[:1], None).find_root_causes():
        return roots[0]
    layer_path = output.pair.name.rpartition(".")[0]
    readers = (node for node in statements if any(read.value_info.identity == identity for read in node.event.reads))
    callers = (node for node in statements if layer_path and layer_path in get_attribute_paths(node.event))
    node = next(chain((origin.node for origin in writers), readers, callers), None)
    return node and RootCause(node, (Origin(node),))


def get_attribute_paths(event: Event) -> list[str]:
    """Return the path, from the target, of each attribute of `self` that the statement reads."""
    names = (read.name.removeprefix("self.") for read in event.reads if read.name.startswith("self."))
    return [f"{event.layer}.{name}".lstrip(".") for name in names]


def find_root_causes_of_calls(run_comparison: RunComparison, calls: Iterable[int]) -> list[RootCause]:
    """Return the root causes of the mismatches in the results of `calls`."""
    return _BackwardSearch(
        run_comparison,
        [Origin(run_comparison.exit_nodes[call]) for call in calls if call in run_comparison.exit_nodes],
        None,
    ).find_root_causes()


class _BackwardSearch:
    """A breadth-first search from `symptoms` along dependences, which stops at values that are equal."""

    def __init__(
        self, run_comparison: RunComparison, symptoms: list[Origin], failing_node: TimelineNode | None
    ) -> None:
        self._run_comparison, self._dependence, self._failing_node = (
            run_comparison,
            run_comparison.dependence,
            failing_node,
        )
        self._next_origins: dict[Origin, Origin | None] = dict.fromkeys(symptoms)
        self._effects: dict[Origin, list[Origin]] = defaultdict(list)
        self._mismatches: set[Origin] = set()
        self._diverging_conditions: set[TimelineNode] = set()
        pending = deque(symptoms)
        while pending:
            origin = pending.popleft()
            for cause in self._find_causes(origin):
                self._effects[cause].append(origin)
                if cause not in self._next_origins:
                    self._next_origins[cause] = origin
                    pending.append(cause)

    def _find_causes(self, origin: Origin) -> list[Origin]:
        node = origin.node
        state = self._get_match_state(origin)
        condition = self._find_diverging_condition(node) if node.is_one_sided else None
        if state == "mismatch" or condition:
            self._mismatches.add(origin)
        causes = []
        if condition:
            self._diverging_conditions.add(condition)
            self._mismatches.add(Origin(condition))
            causes.append(Origin(condition))
        if not condition or node is self._failing_node:
            causes += self._find_unequal_inputs(node)
        return causes

    def _find_unequal_inputs(self, node: TimelineNode) -> list[Origin]:
        """Return the inputs of `node`, without equal ones. Two different statements can write an equal value."""
        equivalent_writers = {
            origin
            for writers in self._dependence.get_differing_writers(node)
            if self._are_writes_equivalent(*writers)
            for origin in writers
        }
        inputs = (origin for origin in self._dependence.get_inputs(node) if origin not in equivalent_writers)
        return [origin for origin in inputs if self._get_match_state(origin) != "equal"]

    def _are_writes_equivalent(self, eager_origin: Origin, static_origin: Origin) -> bool:
        eager_write = _get_write(eager_origin.node.eager, eager_origin.variable)
        static_write = _get_write(static_origin.node.static, static_origin.variable)
        if not (eager_write and static_write and eager_write.is_complete and static_write.is_complete):
            return False
        pairs = pair_leaves(eager_write.name, eager_write.leaves, static_write.leaves, self._run_comparison.store)
        return bool(pairs) and all(
            not pair.is_mismatch if pair.comparison else self._is_equal(pair, static_origin.node) for pair in pairs
        )

    def _is_equal(self, pair: ValuePair, node: TimelineNode) -> bool:
        """Return whether `pair` is equal. If the program never ran, only the type of a tensor had an effect."""
        if pair.comparison:
            return pair.comparison.status == "same"
        is_unexecuted = node.event.call == self._run_comparison.unexecuted_call
        return is_unexecuted and all(value_info and value_info.is_tensor for value_info in (pair.eager, pair.static))

    def _get_match_state(self, origin: Origin) -> MatchState:
        pairs = origin.pairs
        is_argument = origin.node.event.enters_target
        if is_argument and pairs and pairs[0].is_mismatch and pairs[0].eager and pairs[0].eager.kind == "container":
            return "unknown"  # the function itself changed it in an earlier call
        if any(pair.is_mismatch for pair in pairs):
            return "mismatch"
        writes = (write for write in origin.node.event.writes if origin.variable in (None, write.name))
        is_equal = pairs and all(self._is_equal(pair, origin.node) for pair in pairs)
        return "equal" if is_equal and all(write.is_complete for write in writes) else "unknown"

    def _find_diverging_condition(self, node: TimelineNode) -> TimelineNode | None:
        """Return the condition that made only one side run `node`, or None if that difference is not a fault."""
        run_comparison, call = self._run_comparison, node.event.call
        if node.context.activation.is_called_from_condition:
            return None
        if (
            node.static is None
            and run_comparison.probed
            and (failure := run_comparison.probed.failure)
            and call >= failure.call
        ):
            if self._failing_node is None or node.index >= self._get_last_static_index():
                return None  # the static run failed before this statement
        candidates = self._dependence.find_controlling_conditions(node)
        if call == run_comparison.unexecuted_call:  # tracing runs both branches, and a loop body once
            if any(candidate.statement.span in run_comparison.graph_headers for candidate in candidates):
                return None
        condition = next(filter(self._has_mismatching_input, candidates), next(iter(candidates), None))
        fails_in_static_only_code = self._failing_node and self._failing_node.eager is None
        if condition and fails_in_static_only_code and self._is_mode_check(condition):
            return None  # the model has a branch for conversion, and the fault is in that branch
        return condition

    def _is_mode_check(self, header: TimelineNode) -> bool:
        """Return whether `header` calls a function, and otherwise reads only Python constants that are equal."""
        reads = pair_reads(header, self._run_comparison)
        kinds = {value_info.kind for read in reads for value_info in (read.eager, read.static) if value_info}
        return (
            "callable" in kinds and kinds <= {"callable", "number", "text"} and not self._has_mismatching_input(header)
        )

    def _get_last_static_index(self) -> int:
        order = self._run_comparison.timeline.static_order
        return max((node.index for node in order[-50:]), default=-1)

    def _has_mismatching_input(self, header: TimelineNode) -> bool:
        return any(read.is_mismatch for read in pair_reads(header, self._run_comparison)) or any(
            self._get_match_state(origin) == "mismatch" for origin in self._dependence.get_inputs(header)
        )

    def find_root_causes(self) -> list[RootCause]:
        """Return the mismatches that do not depend on another mismatch, earliest first."""
        explained: set[Origin] = set()
        pending = list(self._mismatches)
        while pending:
            new_effects = [effect for effect in self._effects[pending.pop()] if effect not in explained]
            explained.update(new_effects)
            pending += new_effects
        earliest_first = sorted(
            self._mismatches - explained or self._mismatches,
            key=lambda origin: (origin.node.index, origin.variable or ""),
        )
        return [self._build_root_cause(origin) for origin in _select_first_per_line(earliest_first)]

    def _build_root_cause(self, origin: Origin) -> RootCause:
        origins: list[Origin] = []
        current: Origin | None = origin
        while current:
            origins.append(current)
            current = self._next_origins[current]
        # A mismatch in an argument was computed by the calling statement.
        caller = (
            self._run_comparison.timeline.get_caller(origin.node.context) if origin.node.event.role == "enter" else None
        )
        if caller:
            return RootCause(caller, (Origin(caller), *origins))
        return RootCause(origin.node, tuple(origins), origin.node in self._diverging_conditions)


def _get_write(event: Event | None, variable: str | None) -> Write | None:
    return next((write for write in event.writes if write.name == variable), None) if event else None


def _select_first_per_line(items: list[HasNode]) -> list[HasNode]:
    items_by_span: dict[Span, HasNode] = {}
    for item in items:
        items_by_span.setdefault(item.node.statement.span, item)
    return list(items_by_span.values())
