"""`break`, `return`, `raise` and a loop's `else`, which are converted incorrectly in data-dependent control flow."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from ...analysis.alignment import TimelineNode
from ...base.causes import Cause
from ...base.span import Span
from ...source.statements import get_bodies
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..isolated_runs import is_construct_faulty
from ..paddle_conventions import PaddleError
from ..patches import control

_KEYWORD_PRIORITY = ("return", "break", "continue")


class _Jump(NamedTuple):
    condition: TimelineNode  # the `if` that directly contains the jump
    keyword: str


def explain_jump(context: DiagnosisContext) -> Explanation | None:
    """Explain a fault that a `raise` or a loop's `else` clause causes."""
    return _explain_loop_else(context) or _explain_raise_in_branch(context)


def _explain_loop_else(context: DiagnosisContext) -> Explanation | None:
    headers = context.dependence.get_enclosing_headers(context.node)
    if context.statement.is_header:
        headers = [context.node, *headers]
    for header in headers if context.root.is_condition else ():
        if header.statement.is_loop and _skips_else_clause(context, header):
            return Explanation(
                Cause.UNSUPPORTED_SYNTAX,
                "The converter drops this loop's `else` clause.",
                advice.REPLACE_LOOP_ELSE,
                header.statement.span,
                [context.build_repair((control.replace_loop_else_with_flag, [header]))],
            )
    return None


def _skips_else_clause(context: DiagnosisContext, loop: TimelineNode) -> bool:
    """Return whether only one side ran the `else` clause of `loop`."""
    return any(
        node.is_one_sided and node.statement.file == loop.statement.file
        for node in context.run_comparison.timeline.nodes
        if node.event.call == context.call and (loop.statement.line, 1) in node.statement.branches
    )


def _explain_raise_in_branch(context: DiagnosisContext) -> Explanation | None:
    raises = context.fails_at_root and any(isinstance(child, ast.Raise) for child in context.get_code().statements)
    if not (raises and context.failure and context.failure.phase == "conversion"):
        return None
    if (header := context.find_enclosing_graph_header(context.statement)) is None:
        return None
    return Explanation(
        Cause.UNSUPPORTED_SYNTAX,
        f"Conversion runs both branches of the data-dependent `if` at {context.format_location(header)}, so this "
        "`raise` always runs.",
        advice.USE_ASSERT,
        repairs=[
            context.build_repair((control.convert_raise_to_assert, [node]))
            for node in context.get_statements_in_file()
            if node.statement.span == header
        ],
    )


def _find_data_dependent_jumps(context: DiagnosisContext) -> list[_Jump]:
    """Return the jumps whose condition may be a tensor, in the root's loop or, for a `def`, in its function."""
    root, activation, jumps = context.statement, context.node.context.activation, {}
    for node in context.run_comparison.timeline.nodes:
        condition = node.statement
        if not (node.context.activation is activation and condition.kind == "if" and condition.loops):
            continue
        is_related = not root.is_header or root.line == condition.line or condition.is_nested_in(root)
        if condition.guards_jump and is_related and condition.line not in jumps and _may_be_tensor(context, node):
            blocks = (block for branch in context.get_code(node).statements for block in get_bodies(branch))
            keywords = {type(child).__name__.lower() for block in blocks for child in block}
            jumps[condition.line] = [_Jump(node, keyword) for keyword in _KEYWORD_PRIORITY if keyword in keywords]
    return sorted(chain(*jumps.values()), key=lambda jump: _KEYWORD_PRIORITY.index(jump.keyword))


def _may_be_tensor(context: DiagnosisContext, header: TimelineNode) -> bool:
    """Return whether the condition of `header` became an op, or computes with a tensor or a container."""
    code = context.get_code(header)
    identity_operands = {
        operand
        for test in code.find_nodes(ast.Compare)
        if isinstance(test.ops[0], ast.Is | ast.IsNot)
        for operand in ast.walk(test)
    }
    names = {ast.unparse(node) for node in code.find_nodes(ast.expr) if node not in identity_operands}
    return context.is_graph_header(header) or any(
        read.name in names and value and (value.is_tensor or value.kind in ("container", "graph-list", "layer"))
        for read in context.get_reads(header)
        for value in (read.eager, read.static)
    )


def explain_python_loop_condition(context: DiagnosisContext) -> Explanation | None:
    """Explain Paddle's error for a loop whose condition is a Python bool at first, and later a tensor."""
    if not (context.fails_at_root and PaddleError.LOOP_CONDITION_BECOMES_TENSOR.matches_failure(context.failure)):
        return None
    jumps = [jump for jump in _find_data_dependent_jumps(context) if jump.keyword != "continue"]
    if not jumps:
        loop_location = context.format_location(context.node)
        message = f"The condition of the loop at {loop_location} starts as a Python bool, and becomes a tensor."
        fix = advice.START_WITH_TENSOR_CONDITION if context.statement.kind == "while" else ""
        return Explanation(Cause.UNSUPPORTED_SYNTAX, message, fix, _find_condition_writer(context))
    # Tracing stops after the first iteration in which a jump's condition is a graph value.
    condition, keyword = max(jumps, key=lambda jump: context.is_graph_header(jump.condition))
    return Explanation(
        Cause.UNSUPPORTED_SYNTAX,
        f"This `{keyword}` makes the condition of the Python loop at "
        f"{context.format_location(condition.statement.loops[-1].span)} a tensor after the loop has started.",
        advice.SKIP_WITH_FLAG.format(keyword=keyword),
        condition.statement.span,
    )


def _find_condition_writer(context: DiagnosisContext) -> Span | None:
    """Return the first statement in the root's loop that assigns a graph value to a variable of its condition."""
    names = {read.name for read in context.reads}
    sites = (site for site in context.run_comparison.sites if site.statement.is_nested_in(context.statement))
    writes = ((site, write) for site in sites for write in site.writes)
    return next(
        (site.statement.span for site, write in writes if write.name in names and write.value_info.is_in_graph), None
    )


def explain_return_in_loop(context: DiagnosisContext) -> Iterator[Explanation]:
    """Yield a candidate for each loop with a data-dependent `return`, which can cause any error of a join."""
    return _explain_jumps_in_loops(context, ("return",))


def explain_break_or_continue(context: DiagnosisContext) -> Iterator[Explanation]:
    """Yield a candidate for each loop with a data-dependent `break` or `continue`. Most of these convert correctly."""
    return _explain_jumps_in_loops(context, ("break", "continue"))


def _explain_jumps_in_loops(context: DiagnosisContext, keywords: tuple[str, ...]) -> Iterator[Explanation]:
    statement = context.statement
    is_join = statement.is_header or statement.kind == "def" or (statement.kind == "return" and bool(statement.loops))
    is_join = is_join or bool(context.failure and context.failure.is_in_generated_code)
    if not (is_join and (context.fails_at_root or context.root.is_condition)):
        return
    jumps_by_loop: dict[int, _Jump] = {}
    for jump in _find_data_dependent_jumps(context):
        if jump.keyword in keywords:
            jumps_by_loop.setdefault(jump.condition.statement.loops[0].line, jump)
    for condition, keyword in jumps_by_loop.values():
        effect = "fails" if context.failure else "has a different result"
        yield Explanation(
            Cause.UNSUPPORTED_SYNTAX,
            f"This data-dependent condition has a `{keyword}` inside a loop. That loop {effect} even when it is "
            "converted without the code before it.",
            advice.SKIP_WITH_FLAG.format(keyword=keyword),
            condition.statement.span,
            evidence="syntax",
            confirm=partial(is_construct_faulty, context, condition),
            is_circumstantial=True,
        )
