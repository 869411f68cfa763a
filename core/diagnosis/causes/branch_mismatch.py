"""A variable is undefined, None, or of a different dtype or shape in one branch or iteration."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...analysis.alignment import TimelineNode
from ...analysis.comparison import describe_value
from ...base.causes import Cause
from ...recording.events import ValueInfo
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import PaddleError
from ..patches import control
from ..search_limits import MAX_CALLEE_EXIT_NODES
from .branch_repairs import generate_branch_repairs

_UNDEFINED = ValueInfo("undefined", "undefined")
_NON_TENSOR_KINDS = ("layer", "callable", "text")


class _Binding(NamedTuple):
    """The value of a variable on one path, and the statement that assigns it."""

    value_info: ValueInfo
    node: TimelineNode | None  # None if no statement assigns the variable


class _Mismatch(NamedTuple):
    """Two incompatible bindings of `name` on the paths through the branch or loop `header`."""

    header: TimelineNode
    name: str
    first: _Binding
    second: _Binding

    @property
    def variable(self) -> str:
        """The name without subscripts: `pair` for `pair[0]`."""
        return self.name.partition("[")[0]

    @property
    def differs_only_in_size(self) -> bool:
        first, second = self.first.value_info, self.second.value_info
        has_same_rank = first.is_tensor and second.is_tensor and len(first.shape or ()) == len(second.shape or ())
        return has_same_rank and first.dtype == second.dtype

    @property
    def is_undefined(self) -> bool:
        return "undefined" in (self.first.value_info.kind, self.second.value_info.kind)


def explain_branch_mismatch(context: DiagnosisContext) -> Explanation | None:
    """Explain a variable whose type differs between the paths through a data-dependent branch or loop."""
    # Paddle merges different sizes of one rank, so those explain a failure only if nothing else differs.
    mismatch = min(
        _find_relevant_mismatches(context), key=lambda candidate: candidate.differs_only_in_size, default=None
    )
    if mismatch is None:
        return None
    header, name, first, second = mismatch
    descriptions = [_describe_as_eager(binding.value_info) for binding in (first, second)]
    if first.value_info.kind == second.value_info.kind == "layer":
        descriptions = ["one layer", "another"]
    descriptions = [
        text + (f" at {context.format_location(binding.node)}" if binding.node else "")
        for text, binding in zip(descriptions, (first, second))
    ]
    value_name = f"The returned value{name.removeprefix('return')}" if mismatch.variable == "return" else f"`{name}`"
    header_location = context.format_location(header)
    if header.statement.is_loop:
        description = (
            f"{value_name} enters the data-dependent loop at {header_location} as {descriptions[1]}, and becomes "
            f"{descriptions[0]}."
        )
        reason = "The loop's body is converted once, for the value that enters it."
    else:
        description = (
            f"{value_name} is {descriptions[0]}, but {descriptions[1]} on another path through the data-dependent "
            f"branch at {header_location}."
        )
        reason = "Each result of a branch has one type in the graph."
    is_inside = context.statement.is_nested_in(header.statement) and not context.fails_at_root
    location = None if is_inside else header.statement.span
    if header.statement.is_loop and first.value_info.kind == second.value_info.kind == "container":
        fix = advice.APPEND_AND_STACK
        assignments = [binding.node for binding in (first, second) if binding.node]
        append_repair = context.build_repair((control.replace_concatenation_with_append(name), assignments))
        return Explanation(Cause.CONTAINER, f"{description} {reason} {context.symptom}", fix, location, [append_repair])
    if first.value_info.kind in _NON_TENSOR_KINDS and second.value_info.kind in _NON_TENSOR_KINDS:
        fix = advice.USE_INSIDE_BRANCHES.format(name=name)
        move_repair = context.build_repair((control.move_use_into_branches(name), [header]))
        return Explanation(
            Cause.BRANCH_MISMATCH,
            f"{description} Only a tensor can differ between paths. {context.symptom}",
            fix,
            location,
            [move_repair],
        )
    return Explanation(
        Cause.BRANCH_MISMATCH,
        f"{description} {reason} {context.symptom}",
        _choose_fix(mismatch),
        location,
        list(generate_branch_repairs(context, header, name, first, second)),
        is_circumstantial=context.fails_at_root and not PaddleError.BRANCH_TYPES.matches_failure(context.failure),
    )


def _choose_fix(mismatch: _Mismatch) -> str:
    value_infos = (mismatch.first.value_info, mismatch.second.value_info)
    if mismatch.variable == "return":
        return advice.RETURN_ON_EVERY_PATH
    if any(value_info.kind == "graph-list" for value_info in value_infos):
        return advice.USE_NEW_VARIABLE.format(name=mismatch.name)
    if mismatch.is_undefined or any(value_info.is_none for value_info in value_infos):
        return advice.ASSIGN_BEFORE_HEADER.format(name=mismatch.name)
    return advice.ASSIGN_ON_EVERY_PATH


def _describe_as_eager(value_info: ValueInfo) -> str:
    """Describe `value_info`, with a graph value as the tensor that it represents."""
    return describe_value(value_info._replace(kind="tensor") if value_info.kind == "graph" else value_info)


def _find_relevant_mismatches(context: DiagnosisContext) -> Iterator[_Mismatch]:
    """Yield the mismatches of the root's own branch or loop, and those of the values that the root reads."""
    converted = _get_converted_nodes(context)
    names = {read.name for read in context.reads} | {pair.variable for pair in context.mismatches}
    mismatching_names = {
        read.name for read in context.reads if read.is_mismatch or (read.static and read.static.kind == "undefined")
    }
    line = context.statement.line
    root_mismatches = _find_function_mismatches(context, converted, context.node)
    for mismatch in sorted(root_mismatches, key=lambda candidate: candidate.header.statement.line != line):
        header = mismatch.header.statement
        fails_at_join = context.fails_at_root and (header.line == line or context.statement.kind == "def")
        candidate_names = (
            mismatching_names if mismatch.is_undefined or context.statement.is_nested_in(header) else names
        )
        if (fails_at_join and not mismatch.is_undefined) or (
            mismatch.variable in candidate_names and header.line <= line
        ):
            yield mismatch
    # The value may be the result of a function that this statement, or one shortly before it, calls.
    for node in context.dependence.iter_upstream(context.node, MAX_CALLEE_EXIT_NODES) if context.fails_at_root else ():
        if node.event.role == "exit" and not _is_same_function(node, context.node):
            returns = (origin.node.event for origin in context.dependence.get_inputs(node))
            returned = {"return", *(read.name for event in returns for read in event.reads)}
            yield from (
                candidate
                for candidate in _find_function_mismatches(context, converted, node)
                if candidate.variable in returned
            )


def _find_function_mismatches(
    context: DiagnosisContext, converted: list[TimelineNode], member: TimelineNode
) -> Iterator[_Mismatch]:
    function_nodes = [node for node in converted if _is_same_function(node, member)]
    headers = {
        node.statement.span: node
        for node in function_nodes
        if node.statement.is_header and context.is_graph_header(node)
    }
    for header in headers.values():
        yield from _find_header_mismatches(header, function_nodes, _find_none_returns(context, header))


def _is_same_function(node: TimelineNode, other_node: TimelineNode) -> bool:
    first, second = node.statement.definition, other_node.statement.definition
    return bool(first and second and first.span == second.span and node.event.layer == other_node.event.layer)


def _get_converted_nodes(context: DiagnosisContext) -> list[TimelineNode]:
    """Return the statements of the latest conversion, which traced every branch."""
    sites = context.run_comparison.sites
    call = max((site.call for site in sites if site.call <= context.call), default=0)
    return [TimelineNode(context.node.context, static=site) for site in sites if site.call == call]


def _find_none_returns(context: DiagnosisContext, header: TimelineNode) -> dict[int, dict[str, _Binding]]:
    """Return a binding for each branch that ends in `return` or `return None`, for which no event is recorded."""
    branch = next(
        (statement for statement in context.get_code(header).statements if isinstance(statement, ast.If)), None
    )
    last_statements = [block[-1] if block else None for block in (branch.body, branch.orelse)] if branch else []
    none_bindings = {}
    for branch_index, last_statement in enumerate(last_statements):
        if isinstance(last_statement, ast.Return) and ast.unparse(last_statement) in ("return", "return None"):
            statement = replace(header.statement, line=last_statement.lineno, kind="return")
            node = TimelineNode(header.context, static=header.event._replace(role="statement", statement=statement))
            none_bindings[branch_index] = {"return": _Binding(ValueInfo("text", "NoneType", "None"), node)}
    return none_bindings


def _find_header_mismatches(
    header: TimelineNode, nodes: list[TimelineNode], none_returns: dict[int, dict[str, _Binding]]
) -> Iterator[_Mismatch]:
    line = header.statement.line
    enclosing_branches = dict(header.statement.branches)
    entry_bindings: dict[str, _Binding] = {}
    branch_bindings: dict[int, dict[str, _Binding]] = {}
    for node in nodes:
        if node.statement.line == line:
            branch_bindings = none_returns | branch_bindings
        branch_index = dict(node.statement.branches).get(line)
        is_in_other_branch = any(
            enclosing_branches.get(outer_line, index) != index for outer_line, index in node.statement.branches
        )
        writes = node.event.writes if node.event.role in ("statement", "enter") and not is_in_other_branch else ()
        if branch_index is None and branch_bindings and node.statement.line > line:
            branch_index = 1  # the code after an early `return` acts as the `else` branch
            arrays = (name for name, binding in entry_bindings.items() if binding.value_info.kind == "graph-list")
            names = {"return", *arrays} if header.statement.kind == "if" else ()
            writes = [write for write in writes if write.name in names]
        for write in writes:
            bindings = entry_bindings if branch_index is None else branch_bindings.setdefault(branch_index, {})
            bindings.update({name: _Binding(value_info, node) for name, value_info in write.leaves})
    for branch_index, bindings in branch_bindings.items():
        other_bindings = next((candidate for key, candidate in branch_bindings.items() if key != branch_index), {})
        for name, binding in bindings.items():
            other_binding = other_bindings.get(name) or entry_bindings.get(name) or _Binding(_UNDEFINED, None)
            if _are_incompatible(binding.value_info, other_binding.value_info) and (
                other_binding.node or not ("[" in name or name == "return")
            ):
                yield _Mismatch(header, name, binding, other_binding)


def _are_incompatible(first: ValueInfo, second: ValueInfo) -> bool:
    if first.is_tensor and second.is_tensor:
        return first.dtype != second.dtype or first.shape != second.shape
    if {first.kind, second.kind} <= {"number", "graph", "tensor"}:
        number, operand = (first, second) if first.kind == "number" else (second, first)
        if operand.kind == "number":
            return number.type != operand.type
        return (number.type == "float") != ("float" in (operand.dtype or "")) or operand.shape != ()
    if "graph-list" in (first.kind, second.kind):
        return first.is_tensor or second.is_tensor
    if first.kind == second.kind == "layer":
        return first.identity != second.identity
    return first.kind != second.kind or first.text != second.text
