"""A variable that is None on a path through a data-dependent branch is undefined after it."""

from __future__ import annotations

from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from .branch_mismatch import explain_branch_mismatch


def explain_merged_none(context: DiagnosisContext) -> Explanation | None:
    """Explain a root that reads such a variable. The branch is the line to change, whatever then fails."""
    statement = context.statement
    function = statement.function and statement.function.span
    for name, eager, static, _ in context.reads:
        if not (eager and static and eager.kind != static.kind == "undefined"):
            continue
        writes = [
            (site.statement, write.value_info)
            for site in context.run_comparison.sites
            if site.statement.definition and site.statement.definition.span == function
            for write in site.writes
            if write.name == name and site.statement.line < statement.line
        ]
        headers = (context.find_enclosing_graph_header(writer) for writer, _ in reversed(writes))
        if (header := next(filter(None, headers), None)) and any(value_info.is_none for _, value_info in writes):
            return explain_branch_mismatch(context) or Explanation(
                Cause.BRANCH_MISMATCH,
                f"`{name}` is None on a path through this data-dependent branch, which assigns it. A result of a "
                f"branch cannot be None, so it is undefined at {context.format_location(statement.span)}.",
                advice.ASSIGN_BEFORE_HEADER.format(name=name),
                header,
            )
    return None
