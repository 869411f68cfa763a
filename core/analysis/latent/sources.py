"""Finds where latent faults start: Python values that conversion froze, and writes that it lost."""

from __future__ import annotations

import ast
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...base.span import Span
from ...ir.graph import Op, Program
from ...recording.events import ValueInfo, VariableLocation, Write
from ...source.statements import SourceIndexes, is_inplace_method
from ..alignment import TimelineNode, ValuePair
from ..comparison import build_static_mismatch
from ..dependence import Origin
from ..run_comparison import FROZEN, LOST, RunComparison
from .intervals import MAX_COUNT, MIN_POSITIVE, UNBOUNDED, Interval
from .values import AbstractValue, Taint, build_container, get_number

_FIRST_SUFFIX = re.compile(r"\[.*?\](?=[.\[]|$)|\.\w+")


class FaultSource(NamedTuple):
    """A write at which a latent fault starts."""

    node: TimelineNode
    write: Write
    value: AbstractValue


def find_replayed_nodes(run_comparison: RunComparison, call: int) -> list[TimelineNode]:
    """Return the statements of `call` whose Python code ran only when an earlier call was converted."""
    converted_spans = {site.statement.span for site in run_comparison.sites if site.call == call}
    nodes = (node for node in run_comparison.timeline.eager_order if node.event.call == call and node.static)
    return [node for node in nodes if node.statement.span not in converted_spans]


def find_frozen_writes(run_comparison: RunComparison, replayed: list[TimelineNode]) -> Iterator[FaultSource]:
    """Yield each write of a Python value that matched at conversion, and that has since changed only eagerly."""
    conversion_mismatches: set[tuple[Span, str]] = set()
    histories: dict[tuple[Span, str, str], list[float]] = defaultdict(list)  # eager numbers, by line, layer and name
    for node in run_comparison.timeline.eager_order if replayed else ():
        for pair in node.pairs:
            if pair.is_mismatch and node.event.call == 0:
                conversion_mismatches.add((node.statement.span, pair.name))
            if (number := get_number(pair.eager)) is not None:
                histories[node.statement.span, node.event.layer, pair.name].append(number)
    ranges = {key: _extrapolate_range(history) for key, history in histories.items()}
    for node in replayed:
        span, layer = node.statement.span, node.event.layer
        for write in node.event.writes if node.event.role == "statement" else ():
            values = {
                pair.name.removeprefix(write.name): AbstractValue(
                    Taint(pair._replace(variable=FROZEN), (Origin(node, write.name),)),
                    ranges.get((span, layer, pair.name), UNBOUNDED),
                )
                for pair in node.pairs
                if pair.variable == write.name and pair.is_mismatch and _is_python_value(pair.eager, pair.static)
                if (span, pair.name) not in conversion_mismatches
            }
            if values:
                yield FaultSource(node, write, values.get("") or _nest_items(values))


def _is_python_value(*sides: ValueInfo | None) -> bool:
    return all(side and side.kind in ("number", "array") for side in sides)


def _extrapolate_range(history: Sequence[float]) -> Interval:
    """Return the range of a variable in all calls. If its recorded `history` is monotonic, assume that it stays so."""
    first, last = history[0], history[-1]
    increments = [later - earlier for earlier, later in pairwise(history)]
    is_integral = all(number % 1 == 0 for number in history)
    stride = math.gcd(*map(int, increments)) if is_integral else 0
    if last > first and min(increments) >= 0:
        return Interval(first, max(last, MAX_COUNT), stride)
    if last >= first or max(increments) > 0:
        return UNBOUNDED
    if stride:  # a countdown
        return Interval(int(first) - stride * MAX_COUNT, first, stride)
    return Interval(min(last, MIN_POSITIVE if last > 0 else -MAX_COUNT), first)  # a decay keeps its sign


def _nest_items(values: dict[str, AbstractValue]) -> AbstractValue:
    """Return the container that has `values` at suffixes such as `['train'][0]`."""
    groups: dict[str, dict[str, AbstractValue]] = defaultdict(dict)
    for suffix, value in values.items():
        head = _FIRST_SUFFIX.match(suffix)
        boundary = head.end() if head else len(suffix)
        groups[suffix[:boundary]][suffix[boundary:]] = value
    return build_container({head: group.get("") or _nest_items(group) for head, group in groups.items()}, None)


def find_varying_draws(run_comparison: RunComparison) -> dict[Span, set[str]]:
    """Return the names of the random generators that each statement uses in a different state in each call."""
    states: dict[tuple[Span, str], dict[int, int]] = defaultdict(dict)
    for draw in run_comparison.eager.draws:
        states[draw.span, draw.name].setdefault(draw.call, draw.state_hash)
    names = defaultdict(set)
    for (span, name), state_by_call in states.items():
        if len(set(state_by_call.values())) > 1:
            names[span].add(name)
    return names


def build_call_taint(node: TimelineNode, expression: str) -> Taint:
    """Return the taint of `expression`, which is a call that gives a new value each time that Python runs it."""
    sides = ValueInfo("text", "str", "evaluated in each call"), ValueInfo("text", "str", "evaluated once")
    comparison = build_static_mismatch("evaluated in each call eagerly, but only at conversion")
    return Taint(ValuePair(FROZEN, expression, *sides, comparison), (Origin(node),))


def find_lost_writes(run_comparison: RunComparison, sources: SourceIndexes) -> Iterator[FaultSource]:
    """Yield each in-place write to a tensor that leaves the tensor unchanged once converted."""
    if not run_comparison.eager.changes_tensors_in_place:
        return
    dead_ops = [op for program in run_comparison.unprobed.programs for op in _find_dead_ops(program)]
    latest_keys: dict[VariableLocation, tuple[str | None, str | None]] = {}
    # Code under `if not paddle.in_dynamic_mode()` may make up for a lost write.
    static_events = (node.event for node in run_comparison.timeline.static_order if node.eager is None)
    restored = {(event.call, write.location, write.value_info.key) for event in static_events for write in event.writes}
    for node in run_comparison.timeline.eager_order:
        pairs = {pair.name: pair for pair in node.pairs}
        for write in node.event.writes:
            pair, (eager_key, static_key) = pairs.get(write.name), latest_keys.pop(write.location, (None, None))
            if not (pair and pair.static and pair.static.key and pair.comparison and write.value_info.is_tensor):
                continue
            latest_keys[write.location] = write.value_info.key, pair.static.key
            if not write.in_place or static_key not in (None, pair.static.key):
                continue
            if (node.event.call, write.location, write.value_info.key) in restored:
                continue
            has_eager_effect = static_key and eager_key != write.value_info.key and pair.comparison.status != "same"
            if has_eager_effect or _is_discarded_call(node, dead_ops, sources):
                comparison = build_static_mismatch("written eagerly, but not", pair.comparison.error)
                taint = Taint(pair._replace(variable=LOST, comparison=comparison), (Origin(node, write.name),))
                yield FaultSource(node, write, AbstractValue(taint, UNBOUNDED))


def _find_dead_ops(program: Program) -> Iterator[Op]:
    """Yield the last op of each source line, if it writes to no input and nothing uses its results."""
    ops = program.ops
    used = {value for op in ops for value in op.inputs} | set(program.body.results)
    used |= {value for op in ops for block in op.blocks for value in block.results}
    for op in {op.span: op for op in ops if op.span}.values():
        if op.kind.startswith("pd_op.") and not op.kind.endswith("_") and op.outputs and used.isdisjoint(op.outputs):
            yield op


def _is_discarded_call(node: TimelineNode, dead_ops: list[Op], sources: SourceIndexes) -> bool:
    """Return whether the statement is a call like `x.clip_(0, 1)` that became an op whose result is unused."""
    if not any(op.span and node.statement.contains_span(op.span) for op in dead_ops):
        return False
    statements = sources[node.statement.file].get_statement_nodes(node.statement.line)
    expressions = (statement.value for statement in statements if isinstance(statement, ast.Expr))
    calls = (expression for expression in expressions if isinstance(expression, ast.Call))
    return any(is_inplace_method(getattr(call.func, "attr", "")) for call in calls)
