"""Rewrites of a list that a data-dependent loop fills, which Paddle turns into a tensor array."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...recording.events import ValueInfo
from ...source.statements import get_called_name
from .splice import IS_EAGER, Code, Rewrite, Splice


class Join(NamedTuple):
    """A call of `stack` or `concat` on a list."""

    call: ast.Call
    is_stack: bool
    axis: str  # as source text


class Append(NamedTuple):
    """A statement that adds one item to a list."""

    name: str
    statement: ast.stmt
    item: ast.expr


def find_appends(root: ast.AST) -> Iterator[Append]:
    """Yield each `name.append(item)` and `name += [item]` in `root`."""
    for node in ast.walk(root):
        match node:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item])):
                yield Append(name, node, item)
            case ast.AugAssign(ast.Name(name), ast.Add(), ast.List([item])):
                yield Append(name, node, item)


def list_appended_names(root: ast.AST) -> list[str]:
    """Return the name of each list that `root` appends to."""
    return list(dict.fromkeys(append.name for append in find_appends(root)))


def _find_later_uses(code: Code, name: str, loop: ast.stmt) -> list[ast.Name]:
    """Return the reads of `name` after `loop`, up to the next statement that assigns it."""
    statements = code.list_nested_statements(code.function_node or loop)
    first_line = (loop.end_lineno or 0) + 1
    rebinding_lines = (each.last_line for each in statements if each.line >= first_line and (name,) in each.writes)
    lines = range(first_line, min(rebinding_lines, default=statements[-1].last_line) + 1)
    names = (node for node in ast.walk(code.function_node or loop) if isinstance(node, ast.Name))
    return [node for node in names if node.id == name and node.lineno in lines and isinstance(node.ctx, ast.Load)]


def _find_consuming_calls(code: Code, uses: Sequence[ast.Name]) -> list[ast.Call]:
    calls = (node for node in ast.walk(code.function_node or code.statements[0]) if isinstance(node, ast.Call))
    return [call for call in calls if (call.args or [keyword.value for keyword in call.keywords] or [None])[0] in uses]


def find_consumers(code: Code, name: str, loop: ast.stmt) -> tuple[list[Join], list[ast.Subscript]] | None:
    """Return the joins of the list `name` after `loop`, and the reads of its last item; None if it has other uses."""
    uses, joins = _find_later_uses(code, name, loop), []
    for call in _find_consuming_calls(code, uses):
        if (function := get_called_name(call).rpartition(".")[2]) in ("stack", "concat"):
            axes = [*call.args[1:2], *(keyword.value for keyword in call.keywords if keyword.arg in ("axis", "dim"))]
            joins.append(Join(call, function == "stack", code.get_text(axes[0]) if axes else "0"))
    subscripts = (node for node in ast.walk(code.function_node or loop) if isinstance(node, ast.Subscript))
    last_items = [node for node in subscripts if node.value in uses and ast.unparse(node.slice) == "-1"]
    return (joins, last_items) if len(joins) + len(last_items) == len(uses) else None


def _find_concatenated_lists(code: Code) -> dict[str, list[Join]]:
    loop = code.statements[0]
    joins_by_name = {}
    for name in list_appended_names(loop):
        joins, last_items = find_consumers(code, name, loop) or ([], [])
        if joins and not last_items and not any(join.is_stack for join in joins):
            joins_by_name[name] = joins
    return joins_by_name


def accumulate_in_loop(items: Mapping[str, Sequence[ValueInfo]]) -> Rewrite:
    """Once converted, grow a tensor with `concat` in place of each list. `items` has the eager items of each."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        loop = code.statements[0]
        for name, joins in _find_concatenated_lists(code).items():
            axis, definition = joins[0].axis, _find_empty_list(code, name)
            empty = _format_empty_tensor(items.get(name, ()), axis)
            if not (empty and definition and all(join.axis == axis for join in joins)):
                continue
            yield code.replace_node(definition, f"[] if {IS_EAGER} else {empty}")
            for append in (append for append in find_appends(loop) if append.name == name):
                growth = f"{name} = paddle.concat([{name}, {code.get_text(append.item)}], axis={axis})"
                yield code.replace_with_mode_test(append.statement, growth)
            for join in joins:
                text = f"{code.get_text(join.call)} if {IS_EAGER} else {name}"
                yield code.replace_node(join.call, text if code.is_entire_value(join.call) else f"({text})")

    return generate_splices


def _find_empty_list(code: Code, name: str) -> ast.expr | None:
    statements = code.list_nested_statements(code.function_node or code.statements[0])
    lines = [each.line for each in statements if each.line < code.line and (name,) in each.writes]
    value = Code(code.index, lines[-1], {}).get_assigned_value(name) if lines else None
    return value if value and ast.unparse(value) in ("[]", "list()") else None


def _format_empty_tensor(items: Sequence[ValueInfo], axis: str) -> str | None:
    """Return the source of a tensor of size 0 along `axis`, if all `items` agree in their dtype and other sizes."""
    if not axis.removeprefix("-").isdigit() or not all(item.is_tensor and item.shape for item in items):
        return None
    types = set()
    for item in items:
        shape = list(item.shape or ())
        shape[int(axis)] = 0
        types.add(f'paddle.zeros({shape}, "{item.dtype}")')
    return types.pop() if len(types) == 1 else None


def concatenate_pairwise(code: Code) -> Iterator[Splice]:
    """Once converted, replace `paddle.concat(items)`, which needs items of one size, with a loop over the items."""
    for name, joins in _find_concatenated_lists(code).items():
        result, index = code.choose_name(f"joined_{name}"), code.choose_name("item_index")
        for join in joins:
            statement = code.index.nodes[code.index.statements_by_line[join.call.lineno].line][0]
            indent = code.get_body_indent(statement)
            step = indent.removeprefix(code.get_indent(statement))
            yield code.insert_before(
                statement,
                f"if not {IS_EAGER}:\n{indent}{result} = {name}[0]\n{indent}for {index} in range(1, len({name})):\n"
                f"{indent}{step}{result} = paddle.concat([{result}, {name}[{index}]], axis={join.axis})",
            )
            text = f"{code.get_text(join.call)} if {IS_EAGER} else {result}"
            yield code.replace_node(join.call, text if code.is_entire_value(join.call) else f"({text})")


def stack_before_sum(code: Code) -> Iterator[Splice]:
    """Once converted, rewrite `sum(items)` to `paddle.stack(items).sum(0)`: `stack` accepts a tensor array."""
    loop = code.statements[0]
    for name in list_appended_names(loop):
        for call in _find_consuming_calls(code, _find_later_uses(code, name, loop)):
            if get_called_name(call) in ("sum", "paddle.add_n") and len(call.args) == 1:
                yield code.replace_node(call, f"({code.get_text(call)} if {IS_EAGER} else paddle.stack({name}).sum(0))")
