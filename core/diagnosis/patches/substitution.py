"""Replaces faulty statements with their eager values, so that the code after them can be checked.

Both sides run the replacement, so a later mismatch is another fault. These edits are never shown to the user.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...analysis.run_comparison import RunComparison
from ...base.span import Span
from ...recording.events import Event, ValueInfo, Write
from ...recording.store import Store, decode_number_key
from ...source.statements import SourceIndexes, Statement
from .control import find_loop_breaks
from .splice import Code, Repair, Splice

_RETURNED = "return"  # in place of a variable's name
_CONDITION = "if"


class Substitution(NamedTuple):
    """An edit whose text reads global variables, with the values that each has in turn."""

    repair: Repair
    values: dict[str, tuple[Any, ...]]
    fits_all_calls: bool  # if False, another call needs values of other shapes


class _Expression(NamedTuple):
    template: str  # with `%s` for each of `leaves`
    leaves: tuple[ValueInfo, ...] = ()


_Execution = dict[str, _Expression]  # the results of one execution of the replaced code, by variable


def generate_substitutions(
    span: Span, comparison: RunComparison, sources: SourceIndexes, prefix: str
) -> Iterator[Substitution]:
    """Yield substitutions of ever more code around `span`: its statement, the enclosing ones, the whole function.

    The names of the global variables start with `prefix`.
    """
    index = sources[span.file]
    statement = index.statements_by_line.get(span.line)
    function = statement and statement.function
    if statement is None or function is None:
        return
    events = [
        event
        for event in comparison.eager.events
        if event.statement.definition and event.statement.definition.span == function.span
    ]
    code = Code(index, statement.line, {})
    conditions = (statement.line, *(line for line, _ in statement.branches[-1:]))
    is_plain = not statement.is_header and any(event.statement.span == statement.span for event in events)
    regions: list[list[ast.stmt] | ast.If] = [code.statements] if is_plain else []
    regions += [node for line in conditions if isinstance(node := index.nodes[line][0], ast.If)][:1]
    if any(loop.kind == "while" or loop.span in comparison.graph_headers for loop in statement.loops):
        regions = []  # a constant could make the loop infinite, and a data-dependent one is traced only once
    regions.append(index.nodes[statement.branches[0][0]] if statement.branches else code.statements)
    if any(event.depth for event in events):  # nothing follows the target itself
        regions.append(getattr(code.function_node, "body", []))
    for region in (region for position, region in enumerate(regions) if region not in regions[:position]):
        if isinstance(region, ast.If):
            executions, text_range = _list_conditions(events, region), code.get_text_range(region.test)
        elif any(find_loop_breaks(region)):
            continue
        else:
            executions = _list_executions(events, region, comparison.store)
            text_range = code.get_text_range(region[0])[0], code.get_text_range(region[-1])[1]
        if result := _format_replacement(executions, comparison, prefix):
            text, values, fits_all_calls = result
            yield Substitution(Repair(span.file, (Splice(*text_range, text),)), values, fits_all_calls)


def _list_conditions(events: Sequence[Event], branch: ast.If) -> dict[int, list[_Execution]]:
    """Return the results of the condition of `branch`, by call."""
    executions = defaultdict(list)
    for event, next_event in zip(events, events[1:]):
        if event.role == "header" and event.statement.line == branch.lineno:
            is_true = (branch.lineno, 0) in next_event.branches or _has_left_loop(event.statement, next_event, branch)
            executions[event.call].append({_CONDITION: _Expression("%s", (ValueInfo("text", "bool", repr(is_true)),))})
    return executions


def _has_left_loop(header: Statement, next_event: Event, branch: ast.If) -> bool:
    """Return whether the `break` in `branch` ran. It has no event, but a complete loop ends at its header."""
    if not (header.loops and isinstance(branch.body[0], ast.Break)):
        return False
    loop = header.loops[-1]
    return next_event.role == "exit" or not (
        next_event.statement.line == loop.line or next_event.statement.is_nested_in(loop)
    )


def _list_executions(events: Sequence[Event], region: list[ast.stmt], store: Store) -> dict[int, list[_Execution]]:
    """Return the variables that each execution of `region` wrote, or else the value that it returned, by call."""
    lines = range(region[0].lineno, (region[-1].end_lineno or 0) + 1)
    executions, leaves_by_name = defaultdict(list), dict[str, dict[str, ValueInfo]]()
    written_names: dict[str, None] | None = None  # None outside the region
    has_returned = False
    for event in events:
        is_inside = event.role not in ("enter", "exit") and event.statement.line in lines
        if written_names is not None and not is_inside:
            if has_returned and event.role == "exit" and event.writes:
                result = _build_expression(event.writes[0].name, dict(event.writes[0].leaves), store)
                executions[event.call].append({_RETURNED: result or _Expression("None")})
            else:
                expressions = {name: _build_expression(name, leaves_by_name[name], store) for name in written_names}
                # If an omitted variable matters, the eager results change, and the search replaces more code.
                executions[event.call].append({name: value for name, value in expressions.items() if value})
            written_names = None
        if is_inside:
            written_names, has_returned = written_names or {}, event.statement.kind == "return"
        for write in filter(_is_assignable, event.writes):
            earlier_leaves = leaves_by_name.get(write.name, {}) if write.in_place else {}  # `append` records one item
            leaves_by_name[write.name] = earlier_leaves | dict(write.leaves)
            if written_names is not None:
                written_names[write.name] = None
    return executions


def _is_assignable(write: Write) -> bool:
    """Return whether converted code can repeat `write`. A tensor in an attribute would be a fault of its own."""
    is_local = write.location.scope == "local" and write.name.isidentifier()
    return is_local or (write.value_info.kind == "number" and not write.in_place)


def _build_expression(name: str, leaves: dict[str, ValueInfo], store: Store) -> _Expression | None:
    """Return the expression that rebuilds the value `name` from `leaves`, or None if its type has no literal."""
    value = leaves[name]
    if value.kind in ("tensor", "array", "number"):
        template = "paddle.to_tensor(%s)" if value.kind == "tensor" else "%s"
        return _Expression(template, (value,)) if store.has_data(value.key) else None
    if value.type in ("NoneType", "str"):
        return _Expression("%s", (value,))
    if value.type not in ("list", "tuple", "Size"):
        return None
    item_names = (f"{name}[{index}]" for index in range(len(leaves)))
    items = [_build_expression(item_name, leaves, store) for item_name in item_names if item_name in leaves]
    if None in items:
        return None
    text = "".join(f"{item.template}, " for item in items if item)
    item_leaves = tuple(leaf for item in items if item for leaf in item.leaves)
    return _Expression(f"({text})" if value.type == "tuple" else f"[{text}]", item_leaves)


def _format_replacement(
    executions_by_call: dict[int, list[_Execution]], comparison: RunComparison, prefix: str
) -> tuple[str, dict[str, tuple[Any, ...]], bool] | None:
    """Return the text that has the results of the faulty call's executions, its values, and `fits_all_calls`."""
    if not executions_by_call:
        return None
    executions = executions_by_call.get(comparison.first_faulty_call) or next(iter(executions_by_call.values()))
    templates = [{name: value.template for name, value in execution.items()} for execution in executions]
    if any(other != templates[0] for other in templates):
        return None
    statements, values = [], {}
    for name, template in templates[0].items():
        operands = []
        for leaves in zip(*(execution[name].leaves for execution in executions)):
            is_constant = len({(leaf.key, leaf.text) for leaf in leaves}) == 1
            global_name = f"{prefix}{len(values)}"
            values[global_name] = tuple(
                _read_value(leaf, comparison.store) for leaf in leaves[: 1 if is_constant else None]
            )
            operands.append(global_name if is_constant else f"next({global_name})")
        assignment = {_CONDITION: "", _RETURNED: "return "}.get(name, f"{name} = ")
        statements.append(assignment + template % tuple(operands))

    def list_shapes(call_executions: list[_Execution]) -> list[object]:
        return [leaf.shape for execution in call_executions for value in execution.values() for leaf in value.leaves]

    shapes = [list_shapes(call_executions) for call_executions in executions_by_call.values()]
    return "; ".join(statements) or "pass", values, all(other == shapes[0] for other in shapes)


def _read_value(value: ValueInfo, store: Store) -> Any:
    if value.key is None:
        return ast.literal_eval(value.text)
    return decode_number_key(value.key) if value.kind == "number" else store.read(value.key).copy()
