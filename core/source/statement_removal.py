"""Replaces the trailing statements of a function or a loop with a no-op. Every other statement keeps its line."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from .statements import get_bodies

_NO_OP = b"[]"  # `pass` is not recorded, so nothing would stop a Python loop whose body is removed


class NestedStatement(NamedTuple):
    """A statement, and the compound statement that directly contains it."""

    node: ast.stmt
    parent: ast.stmt


def list_nested_statements(scope: ast.stmt) -> list[NestedStatement]:
    """Return the statements inside `scope` at any depth, in source order."""

    def iter_statements(parent: ast.stmt) -> Iterator[NestedStatement]:
        for node in (node for body in get_bodies(parent) for node in body):
            yield NestedStatement(node, parent)
            yield from iter_statements(node)

    return sorted(iter_statements(scope), key=lambda statement: (statement.node.lineno, statement.node.col_offset))


def remove_statements(text: str, statements: list[NestedStatement]) -> str:
    """Return `text` with a no-op in place of `statements`, which are a suffix of `list_nested_statements`."""
    lines, removed_nodes = text.encode().splitlines(keepends=True), {statement.node for statement in statements}
    for node, parent in reversed(statements):
        if parent not in removed_nodes:
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
            last = (node.end_lineno or node.lineno) - 1
            prefix, suffix = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
            is_elif = isinstance(node, ast.If) and lines[first].startswith(b"elif", node.col_offset)
            replacement = b"else: " + _NO_OP if is_elif else _NO_OP
            lines[first : last + 1] = [prefix + replacement + suffix, *[b"\n"] * (last - first)]
    return b"".join(lines).decode()
