"""Aligns the events of the eager run with those of a static run.

Two events are aligned if they belong to the same statement in the same execution context: the same call, the same
chain of callers, and the same iteration of each enclosing loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..recording.events import Event, Leaves, ValueInfo
from ..recording.store import Store
from ..source.statements import Statement
from .comparison import Comparison, build_mismatch, compare_values, describe_value

EAGER, STATIC, BOTH = 1, 2, 3


@dataclass(eq=False, slots=True)
class ExecutionContext:
    """One call of one function (an activation), or one iteration of a loop in it."""

    outer: ExecutionContext | None = None  # for an iteration: the context that contains the loop
    loop: int = 0
    iteration: int = 0
    call_site: NodeKey | None = None  # for an activation: the calling statement
    caller_lines: tuple[int, ...] = ()  # outermost first
    is_called_from_condition: bool = False  # a converter may evaluate a condition more than once
    sides: int = 0

    @property
    def activation(self) -> ExecutionContext:
        """The context of the function call that contains this context."""
        return self.outer.activation if self.outer else self


# The context, the line or the role, and the index of the evaluation of a `while` condition.
NodeKey = tuple[ExecutionContext, int | str, int]


class ValuePair(NamedTuple):
    """The eager and the static value of one variable or item, with their comparison."""

    variable: str
    name: str  # the variable, or an item of it
    eager: ValueInfo | None
    static: ValueInfo | None
    comparison: Comparison | None

    @property
    def is_mismatch(self) -> bool:
        """Whether the values differ beyond the tolerance."""
        return self.comparison is not None and self.comparison.status == "differs"

    @property
    def note(self) -> str:
        """The description of the difference. It completes the phrase "`x` is"."""
        return self.comparison.note if self.comparison else ""


@dataclass(eq=False, slots=True)
class TimelineNode:
    """One execution of a statement, with its event on each side that ran it."""

    context: ExecutionContext
    eager: Event | None = None
    static: Event | None = None
    index: int = 0
    pairs: list[ValuePair] = field(default_factory=list)

    @property
    def event(self) -> Event:
        """The eager event, or the static one if only that side ran the statement."""
        event = self.eager or self.static
        assert event, "a node has at least one side"
        return event

    @property
    def statement(self) -> Statement:
        """The statement that ran."""
        return self.event.statement

    @property
    def is_one_sided(self) -> bool:
        """Whether only one side ran the statement."""
        return self.eager is None or self.static is None

    def __repr__(self) -> str:
        return f"<{self.event.role} at line {self.statement.line}, call {self.event.call}>"


class Timeline:
    """The aligned events of two runs. `nodes` has the eager order, with static-only nodes inserted."""

    def __init__(
        self, eager: Iterable[Event], static: Iterable[Event], store: Store, *, is_truncated: bool = False
    ) -> None:
        """If `is_truncated`, a recording ended early, so the one-sided nodes at the end are dropped."""
        self.nodes_by_key: dict[NodeKey, TimelineNode] = {}
        self._contexts: dict[object, ExecutionContext] = {}
        self.eager_order = self._add_events(eager, EAGER)
        self.static_order = self._add_events(static, STATIC)
        self.nodes = list(_merge_orders(self.eager_order, self.static_order))
        while is_truncated and self.nodes and self.nodes[-1].is_one_sided:
            self.nodes.pop()
        for index, node in enumerate(self.nodes):
            node.index, node.pairs = index, _pair_writes(node, store)

    def get_caller(self, context: ExecutionContext) -> TimelineNode | None:
        """Return the statement that called the function of `context`, or None if no recorded statement did."""
        call_site = context.activation.call_site
        return self.nodes_by_key.get(call_site) if call_site else None

    def get_node_by_role(self, context: ExecutionContext, role: str) -> TimelineNode | None:
        """Return the `enter` or `exit` node of an activation, or the `iteration` node of an iteration."""
        return self.nodes_by_key.get((context, role, 0))

    def _add_events(self, events: Iterable[Event], side: int) -> list[TimelineNode]:
        order = []
        for key, event in self._iter_keyed_events(events, side):
            node = self.nodes_by_key.get(key) or self.nodes_by_key.setdefault(key, TimelineNode(key[0]))
            earlier_event = node.eager if side == EAGER else node.static
            if earlier_event is None:
                order.append(node)
            elif event.role == "header":  # a converter evaluated the condition again
                event = earlier_event._replace(
                    data_requests=earlier_event.data_requests + event.data_requests,
                    raised=earlier_event.raised or event.raised,
                )
            else:  # conversion split the statement into several
                event = event._replace(reads=earlier_event.reads)
            setattr(node, "eager" if side == EAGER else "static", event)
        return order

    def _iter_keyed_events(self, events: Iterable[Event], side: int) -> Iterator[tuple[NodeKey, Event]]:
        # For each call depth: the activation at key 0, and the current iteration at the line of each loop.
        stack: list[dict[int, ExecutionContext]] = []
        occurrence_counts: Counter[object] = Counter()

        def build_key(contexts: dict[int, ExecutionContext], statement: Statement) -> NodeKey:
            context = contexts.get(statement.loops[-1].line if statement.loops else 0, contexts[0])
            return (
                context,
                statement.line,
                occurrence_counts[context, statement.line] if statement.kind == "while" else 0,
            )

        def get_or_add_context(context_key: object, new_context: ExecutionContext) -> ExecutionContext:
            """Return the other side's context for this occurrence of `context_key`, or else `new_context`."""
            occurrence_counts[context_key] += 1
            context = self._contexts.setdefault((context_key, occurrence_counts[context_key]), new_context)
            context.sides |= side
            return context

        returned_calls: set[int] = set()
        is_rebuilding_result = False
        for event in events:
            if side == STATIC and event.enters_target:
                # Paddle constructs a returned object again after the program has run, which may call the model's code.
                context_key = event.call, event.statement.file, event.statement.line
                is_rebuilding_result = event.call in returned_calls and (context_key, 1) not in self._contexts
            if is_rebuilding_result:
                continue
            if event.exits_target and stack and stack[0][0].sides == BOTH:
                returned_calls.add(event.call)
            statement, role = event.statement, event.role
            if role == "enter":
                del stack[event.depth :]
                parent, caller = stack[-1][0] if stack else None, event.caller
                call_site = build_key(stack[-1], caller) if parent and caller else None
                caller_lines = (*parent.caller_lines, caller.line if caller else 0) if parent else ()
                is_called_from_condition = bool(
                    parent and (parent.is_called_from_condition or not caller or caller.is_header)
                )
                context_key = call_site or parent or event.call, statement.file, statement.line
                context = get_or_add_context(
                    context_key,
                    ExecutionContext(
                        call_site=call_site,
                        caller_lines=caller_lines,
                        is_called_from_condition=is_called_from_condition,
                    ),
                )
                stack.append({0: context})
                yield (context, role, 0), event
            elif event.depth >= len(stack):
                continue
            elif role == "exit":
                yield (stack[event.depth][0], role, 0), event
            elif role == "iteration":
                outer = build_key(stack[event.depth], statement)[0]
                context_key = outer, statement.line
                context = get_or_add_context(
                    context_key, ExecutionContext(outer, statement.line, occurrence_counts[context_key])
                )
                stack[event.depth][statement.line] = context
                yield (context, role, 0), event
            else:
                yield build_key(stack[event.depth], statement), event


def _merge_orders(eager: Sequence[TimelineNode], static: Sequence[TimelineNode]) -> Iterator[TimelineNode]:
    """Yield the nodes in eager order, with each static-only node after the preceding shared node."""
    static_nodes_by_anchor: dict[TimelineNode | None, list[TimelineNode]] = {}
    anchor = None
    for node in static:
        if node.eager is None:
            static_nodes_by_anchor.setdefault(anchor, []).append(node)
        else:
            anchor = node
    yield from static_nodes_by_anchor.get(None, ())
    for node in eager:
        yield node
        yield from static_nodes_by_anchor.get(node, ())


def pair_leaves(variable: str, eager: Leaves, static: Leaves, store: Store) -> list[ValuePair]:
    """Compare the leaves that both sides have. A one-sided leaf is omitted, since its container is a mismatch."""
    static_by_name = dict(static)
    if (
        len(eager) > 1
        and static
        and static[0][1].kind == "graph"
        and any(value_info.is_tensor for _, value_info in eager)
    ):
        return [
            ValuePair(
                variable,
                *eager[0],
                static[0][1],
                build_mismatch(describe_value(eager[0][1]), describe_value(static[0][1])),
            )
        ]
    return [
        ValuePair(
            variable, name, value_info, static_by_name[name], compare_values(value_info, static_by_name[name], store)
        )
        for name, value_info in eager
        if name in static_by_name
    ]


def _pair_writes(node: TimelineNode, store: Store) -> list[ValuePair]:
    if node.eager and node.static:
        static_by_name = {write.name: write.leaves for write in node.static.writes}
        return [
            pair
            for write in node.eager.writes
            for pair in pair_leaves(write.name, write.leaves, static_by_name.get(write.name, ()), store)
            # A layer's mode is compared at the statement that calls the layer.
            if not (pair.eager and pair.static and pair.eager.kind == pair.static.kind == "layer")
        ]
    return build_one_sided_pairs(node)


def build_one_sided_pairs(node: TimelineNode) -> list[ValuePair]:
    """Return a pair with one side for each leaf that `node.event` wrote."""
    leaves = [(write.name, *leaf) for write in node.event.writes for leaf in write.leaves]
    return [
        ValuePair(variable, name, *((value_info, None) if node.eager else (None, value_info)), None)
        for variable, name, value_info in leaves
    ]
