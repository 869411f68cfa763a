"""Converts the aligned timeline to the steps of a report, one for each value."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..analysis.alignment import TimelineNode, ValuePair, build_one_sided_pairs
from ..analysis.comparison import describe_value
from ..analysis.run_comparison import ComparedOutput, RunComparison
from ..base.span import Span
from ..recording.events import ValueInfo
from ..recording.store import Store
from ..report.model import GraphLink, Side, Status, Step
from .graph_links import GraphLinker

_HIDDEN_KINDS = ("layer", "callable", "object", "container", "graph-list")


class StepList:
    """The steps of a run comparison in execution order, indexed by timeline node and by output."""

    def __init__(
        self,
        run_comparison: RunComparison,
        fallback_span: Span,
        gradients: list[tuple[TimelineNode, ValuePair]],
        boundaries: Sequence[tuple[TimelineNode, ValuePair]] = (),
    ) -> None:
        self.steps: list[Step] = []
        self.steps_by_node: dict[TimelineNode, list[Step]] = {}
        self.steps_by_output: dict[tuple[int, str], Step] = {}
        self._run_comparison, self._store = run_comparison, run_comparison.store
        self._occurrences: Counter[object] = Counter()
        self._linker = GraphLinker(run_comparison.probed, run_comparison.unprobed.programs)
        nodes_by_call: dict[int, list[TimelineNode]] = defaultdict(list)
        for node in run_comparison.timeline.nodes if run_comparison.probed or run_comparison.failure else ():
            nodes_by_call[node.event.call].append(node)
        for call in range(len(run_comparison.calls)):
            for node in nodes_by_call[call]:
                self._add_node(node)
            for node, pair in boundaries:
                if node.event.call == call:
                    self._add_pair(node, pair, self._count_occurrence(node, pair.name))
            outputs = [output for output in run_comparison.outputs if output.call == call]
            self._add_outputs([output for output in outputs if not output.is_gradient], fallback_span)
            for node, pair in gradients:
                if node.event.call == call:
                    self._add_pair(node, pair, 0)
            self._add_outputs([output for output in outputs if output.is_gradient], fallback_span)

    def _add_node(self, node: TimelineNode) -> None:
        event, activation = node.event, node.context.activation
        # A statement that raised during conversion has no static values, so show only its eager values.
        pairs = build_one_sided_pairs(node) if node.static and node.static.raised else node.pairs
        if not pairs or (node.is_one_sided and activation.is_called_from_condition):
            return
        occurrence = self._count_occurrence(node)
        for pair in pairs:
            if event.call == self._run_comparison.unexecuted_call and not pair.is_mismatch:
                pair = pair._replace(static=None, comparison=None)  # the program was built, but did not run
            if _is_shown(pair):
                self.steps_by_node.setdefault(node, []).append(self._add_pair(node, pair, occurrence))

    def _count_occurrence(self, node: TimelineNode, variable: str = "") -> int:
        """Return the number of earlier occurrences of this statement and variable, and increment it."""
        key = node.event.call, node.context.activation.caller_lines, node.event.role, node.statement.span, variable
        self._occurrences[key] += 1
        return self._occurrences[key] - 1

    def _add_pair(self, node: TimelineNode, pair: ValuePair, occurrence: int) -> Step:
        event = node.event
        function = event.statement.definition
        link = self._linker.build_link(node.static, pair.static)
        return self._append_step(
            event.statement.span, pair, event.call, occurrence, function.name if function else "", event.layer, link
        )

    def _add_outputs(self, outputs: list[ComparedOutput], fallback_span: Span) -> None:
        for call, pair in outputs:
            exit_node = self._run_comparison.exit_nodes.get(call)
            if _is_shown(pair):
                step = (
                    self._add_pair(exit_node, pair, 0)
                    if exit_node
                    else self._append_step(fallback_span, pair, call, 0, "", "")
                )
                self.steps_by_output[call, pair.name] = step

    def _append_step(
        self,
        span: Span,
        pair: ValuePair,
        call: int,
        occurrence: int,
        function: str,
        layer: str,
        graph_link: GraphLink | None = None,
    ) -> Step:
        comparison = pair.comparison
        status: Status = comparison.status if comparison else "dygraph-only" if pair.eager else "static-only"
        step = Step(
            len(self.steps),
            span.file,
            span.line,
            pair.name,
            call,
            occurrence,
            function,
            layer,
            status,
            comparison.error if comparison else None,
            pair.note,
            _build_side(pair.eager, self._store),
            _build_side(pair.static, self._store),
            self._store,
            graph_link,
        )
        self.steps.append(step)
        return step


def _is_shown(pair: ValuePair) -> bool:
    value_info = pair.eager or pair.static
    if pair.is_mismatch:
        return True
    if value_info is None or value_info.kind in _HIDDEN_KINDS:
        return False
    return pair.comparison is not None or pair.eager is None or pair.static is None


def _build_side(value_info: ValueInfo | None, store: Store) -> Side | None:
    if value_info is None:
        return None
    text = (
        ""
        if value_info.dtype
        else value_info.text
        if value_info.kind in ("number", "text")
        else describe_value(value_info)
    )
    key = value_info.key if store.has_data(value_info.key) else None
    return Side(
        "Tensor" if value_info.kind == "graph" else value_info.type,
        text[:500],
        value_info.dtype,
        value_info.shape,
        key,
        not store.describe_non_finite(value_info.key),
    )
