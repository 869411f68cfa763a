"""Restricts an edit to conversion, with a test of `paddle.in_dynamic_mode()`, so that the eager code is unchanged."""

from __future__ import annotations

import ast

from .splice import IS_EAGER, Splice, increase_indent


def guard_splice(text: str, splice: Splice) -> Splice:
    """Return `splice` of `text` with a guard, if it replaces an expression, or edits or adds a one-line statement."""
    original, line_prefix = text[splice.start : splice.end], text[: splice.start].rpartition("\n")[2]
    if not original:
        if not splice.text.startswith("\n") or splice.text.count("\n") > 1:
            return splice
        statement = splice.text.lstrip()
        indent = splice.text[1 : -len(statement)]
        return splice._replace(text=f"\n{indent}if not {IS_EAGER}:\n{increase_indent(indent)}{statement}")
    old_node = _parse_expression(original)
    if old_node and _parse_expression(splice.text) and not line_prefix.endswith("."):  # else an attribute's name
        operand = f"({original})" if isinstance(old_node, ast.IfExp | ast.Lambda | ast.Tuple) else original
        return splice._replace(text=f"({operand} if {IS_EAGER} else {splice.text})")
    if line_prefix.isspace() and "\n" not in original + splice.text:
        indent = increase_indent(line_prefix)
        return splice._replace(text=f"if {IS_EAGER}:\n{indent}{original}\n{line_prefix}else:\n{indent}{splice.text}")
    return splice


def _parse_expression(source: str) -> ast.expr | None:
    try:
        return ast.parse(f"({source})", mode="eval").body
    except SyntaxError:
        return None
