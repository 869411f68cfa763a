"""Rewrites of conditions."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .splice import Code, Rewrite, Splice


def compare_with_zero(condition: ast.expr) -> Rewrite:
    """Rewrite `if x:` to `if x > 0:`, where `condition` is `x`. That is the meaning of an eager tensor's truth."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        if condition in code.find_nodes(ast.expr):
            yield code.replace_node(condition, f"{code.format_operand(condition)} > 0")

    return generate_splices
