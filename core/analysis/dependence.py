"""Computes the data dependence and the control dependence between the nodes of a timeline."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..base.span import Span
from ..recording.events import Event, VariableLocation, Write
from .alignment import BOTH, EAGER, STATIC, ExecutionContext, Timeline, TimelineNode, ValuePair


class Origin(NamedTuple):
    """A statement and one variable that it wrote. If `variable` is None, the statement as a whole."""

    node: TimelineNode
    variable: str | None = None

    @property
    def pairs(self) -> list[ValuePair]:
        """The compared values of the variable."""
        return [pair for pair in self.node.pairs if self.variable in (None, pair.variable)]


class DependenceGraph:
    """Links each read to the latest write of its variable on either side, and each statement to its conditions."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._reads: dict[TimelineNode, list[tuple[str, Origin]]] = defaultdict(list)
        self._callee_writes: dict[TimelineNode, list[Origin]] = defaultdict(list)
        self._returns: dict[ExecutionContext, list[TimelineNode]] = defaultdict(list)
        self._jump_conditions: dict[ExecutionContext, list[TimelineNode]] = defaultdict(list)
        self._branch_sides: dict[tuple[ExecutionContext, int], dict[int, int]] = defaultdict(lambda: defaultdict(int))
        self._target_exits: list[TimelineNode] = []
        # For each read, by its name and the index of the part of that name: the write that reaches it on each side.
        self._side_writers: dict[TimelineNode, dict[tuple[str, int], dict[int, Origin]]] = defaultdict(dict)
        self._link_reads(((node, node.eager) for node in timeline.eager_order), EAGER)
        self._link_reads(((node, node.static) for node in timeline.static_order), STATIC)
        for node in timeline.nodes:
            self._index_node(node)

    def _link_reads(self, side_events: Iterable[tuple[TimelineNode, Event | None]], side: int) -> None:
        writers: dict[VariableLocation, Origin] = {}
        for node, event in side_events:
            assert event
            for read in event.reads:
                for part_index, location in enumerate(read.locations):
                    if writer := writers.get(location):
                        self._reads[node].append((read.name, writer))
                        self._side_writers[node].setdefault((read.name, part_index), {})[side] = writer
            for write in event.writes:
                writers[write.location] = Origin(node, write.name)
            if event.role == "header" and event.statement.kind != "for":  # `with ... as`, `:=`
                for chain in event.statement.writes:
                    writers[VariableLocation("local", event.depth, chain[0])] = Origin(node)

    def _index_node(self, node: TimelineNode) -> None:
        event, activation = node.event, node.context.activation
        if event.exits_target:
            self._target_exits.append(node)
        elif event.role == "statement" and event.statement.kind == "return":
            self._returns[activation].append(node)
        elif event.role == "header" and event.statement.guards_jump:
            self._jump_conditions[activation].append(node)
        if activation.sides == BOTH and (caller := self._timeline.get_caller(activation)):
            is_constructor_statement = event.role == "statement" and event.statement.is_in_constructor
            effects = (
                write for write in event.writes if write.in_place or is_constructor_statement or event.role == "exit"
            )
            for write in effects:
                for affected_caller in self._iter_affected_callers(caller, write):
                    self._callee_writes[affected_caller].append(Origin(node, write.name))
        sides = (EAGER if node.eager else 0) | (STATIC if node.static else 0)
        for context, line, branch in _iter_enclosing_branches(node):
            self._branch_sides[context, line][branch] |= sides

    def _iter_affected_callers(self, caller: TimelineNode | None, write: Write) -> Iterator[TimelineNode]:
        """Yield `caller`, and each caller above it that passed the object of the in-place `write` as an argument."""
        while caller:
            yield caller
            entry = self._timeline.get_node_by_role(caller.context.activation, "enter") if write.in_place else None
            leaves = (leaf for parameter in entry.event.writes for leaf in parameter.leaves) if entry else ()
            is_argument = any(value_info.identity == write.value_info.identity for _, value_info in leaves)
            caller = self._timeline.get_caller(caller.context) if is_argument else None

    def get_writers(self, node: TimelineNode, name: str) -> list[Origin]:
        """Return the writes that reach the read of `name` at `node`, on either side."""
        return list(dict.fromkeys(origin for read, origin in self._reads.get(node, ()) if read == name))

    def get_differing_writers(self, node: TimelineNode) -> list[tuple[Origin, Origin]]:
        """Return the eager and the static write of each input of `node` for which these are different statements."""
        reader = self._timeline.get_caller(node.context) if node.event.role == "enter" else node
        side_writers = self._side_writers.get(reader or node, {}).values()
        return [(writers[EAGER], writers[STATIC]) for writers in side_writers if len(set(writers.values())) == 2]

    def get_inputs(self, node: TimelineNode) -> list[Origin]:
        """Return the writes that `node` reads, and the results and in-place writes of the functions that it calls."""
        event = node.event
        if event.role == "enter":
            if caller := self._timeline.get_caller(node.context):
                return [origin for origin in self.get_inputs(caller) if origin.node.index < node.index]
            earlier_exits = (
                exit_node
                for exit_node in self._target_exits
                if exit_node.event.call == event.call and exit_node.index < node.index
            )
            return [Origin(exit_node) for exit_node in earlier_exits]  # hooks are called one after another
        if event.role == "exit":
            return [Origin(return_node) for return_node in self._returns.get(node.context, ())]
        if event.role == "iteration":
            header = self._find_header(node.context.outer, node.context.loop, node.context.iteration)
            return [Origin(header)] if header else []
        return [origin for _, origin in self._reads.get(node, ())] + self._callee_writes.get(node, [])

    def iter_upstream(self, node: TimelineNode, max_count: int = 500) -> Iterator[TimelineNode]:
        """Yield `node` and its transitive inputs, breadth first, until `max_count` nodes have been discovered."""
        pending, visited = deque([node]), {node}
        while pending and len(visited) < max_count:
            yield (current := pending.popleft())
            for origin in self.get_inputs(current):
                if origin.node not in visited:
                    visited.add(origin.node)
                    pending.append(origin.node)

    def get_enclosing_headers(self, node: TimelineNode) -> list[TimelineNode]:
        """Return the headers of the compound statements that enclose `node`, innermost first."""
        return [
            header
            for context, line, _ in _iter_enclosing_branches(node)
            if (header := self._find_header(context, line))
        ]

    def find_controlling_conditions(self, node: TimelineNode) -> list[TimelineNode]:
        """Return the conditions that can explain why only one side ran `node`, the most probable first."""
        activation = node.context.activation
        if activation.sides != BOTH:
            caller = self._timeline.get_caller(activation)
            return (
                [] if caller is None else self.find_controlling_conditions(caller) if caller.is_one_sided else [caller]
            )
        one_sided_iteration = None
        context: ExecutionContext | None = node.context
        while context:
            one_sided_iteration = context if context.sides != BOTH else one_sided_iteration
            context = context.outer
        for context, line, branch in reversed(list(_iter_enclosing_branches(node))):
            if context.sides == BOTH and self._branch_sides[context, line][branch] != BOTH:
                return list(filter(None, [self._find_header(context, line)]))
        # The remaining candidates are an earlier `break`, `continue` or `return`, and the condition of a loop.
        conditions = [
            condition
            for condition in reversed(self._jump_conditions.get(activation, ()))
            if condition.index < node.index
        ]
        conditions = [
            condition
            for condition in conditions
            if condition.context.sides == BOTH and condition.statement.kind == "if"
        ][:8]
        diverging_conditions = [
            condition
            for condition in conditions
            if set(self._branch_sides[condition.context, condition.statement.line].values()) - {BOTH}
        ]
        loop_header = one_sided_iteration and self._find_header(
            one_sided_iteration.outer, one_sided_iteration.loop, one_sided_iteration.iteration
        )
        return list(dict.fromkeys([*diverging_conditions, *filter(None, [loop_header]), *conditions]))

    def _find_header(self, context: ExecutionContext | None, line: int, evaluation: int = 0) -> TimelineNode | None:
        nodes_by_key = self._timeline.nodes_by_key
        return context and (nodes_by_key.get((context, line, evaluation)) or nodes_by_key.get((context, line, 0)))


def _iter_enclosing_branches(node: TimelineNode) -> Iterator[tuple[ExecutionContext, int, int]]:
    """Yield the context, the line and the branch index of each header that encloses `node`, innermost first."""
    context, event = node.context, node.event
    if event.role == "exit":
        return
    for line, branch in reversed(event.branches):
        if context.outer and (line, branch) == (context.loop, 0):
            context = context.outer
        yield context, line, branch


def find_graph_headers(sites: Iterable[Event]) -> set[Span]:
    """Return the locations of the branches and loops that became ops. Python evaluated the others at conversion."""
    graph_headers: set[Span] = set()
    header_graph_depths: dict[tuple[int, int], int] = {}  # by call depth and line
    latest_sites: dict[int, Event] = {}
    for site in sites:
        statement, branches, previous_site = site.statement, site.branches, latest_sites.get(site.depth)
        if site.role == "header" and not (previous_site and previous_site.statement.is_nested_in(statement)):
            header_graph_depths[site.depth, statement.line] = site.graph_depth
        if (
            previous_site
            and site.role not in ("enter", "exit")
            and branches
            and branches[-1] not in previous_site.statement.branches
        ):
            if site.graph_depth > header_graph_depths.get((site.depth, branches[-1][0]), previous_site.graph_depth):
                graph_headers.add(Span(statement.file, branches[-1][0]))
        elif (
            previous_site
            and previous_site.role == "header"
            and site.role != "enter"
            and site.graph_depth > previous_site.graph_depth
        ):
            graph_headers.add(previous_site.statement.span)  # the code after an early `return` became the other branch
        latest_sites[site.depth] = site
    return graph_headers
