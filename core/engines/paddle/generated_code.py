"""Maps a line that Paddle generated without an origin to the statement of the model that it was generated from."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

from ...base.span import Span
from ...source.statements import SourceIndexes, Statement, get_called_name, read_source_text

HELPER_PATTERN = re.compile(r"(true_fn|false_fn|(while|for_loop)_(body|condition)|[gs]et_args)_\d+$")
_RUNTIME_MODULE = "_jst"
_LOOP_CALL = f"{_RUNTIME_MODULE}.While"


def find_source_statement(
    location: Span, error: BaseException, resolve_origin: Callable[[str, int], Span | None]
) -> Statement | None:
    """Return the statement for the generated line at `location`, which raised `error`.

    Return None if it is unknown, or if the line is the model's own statement.
    """
    nodes = _list_nodes(ast.parse(read_source_text(location.file)), ast.stmt)
    enclosing = [node for node in nodes if node.lineno <= location.line <= node.end_lineno]
    functions = [node for node in enclosing if isinstance(node, ast.FunctionDef)]
    is_loop_call = get_called_name(getattr(enclosing[-1], "value", enclosing[-1])) == _LOOP_CALL
    if origin := resolve_origin(*location):
        return SourceIndexes()[origin.file].statements_by_line.get(origin.line) if is_loop_call else None
    for function in reversed(functions):
        origin = None if HELPER_PATTERN.match(function.name) else resolve_origin(location.file, function.lineno)
        if origin and origin.line in (index := SourceIndexes()[origin.file]).functions:
            generated, original = enclosing[-1], index.nodes[origin.line][0]
            node = _find_copied_header(generated, original) or _find_attribute_write(generated, original, error)
            return node and index.statements_by_line.get(node.lineno)
    return None


def _find_copied_header(generated: ast.stmt, original: ast.AST) -> ast.stmt | None:
    """Return the header in `original` whose expression `generated` evaluates, as Paddle does before an early return."""
    if not (isinstance(generated, ast.Assign) and (names := _collect_model_names(generated.value))):
        return None
    headers = [
        header
        for header in _list_nodes(original, ast.If | ast.While | ast.For)
        if _collect_model_names(header.iter if isinstance(header, ast.For) else header.test) == names
    ]
    returning_headers = (header for header in headers if _list_nodes(header, ast.Return))
    return next(returning_headers, next(iter(headers), None))


def _find_attribute_write(generated: ast.stmt, original: ast.AST, error: BaseException) -> ast.stmt | None:
    """Return the first assignment of the missing attribute. Paddle reads it before a branch or loop that assigns it."""
    name = error.name if isinstance(error, AttributeError) else None
    if name not in _collect_model_names(generated):
        return None
    targets = (node for node in _list_nodes(original, ast.Attribute) if isinstance(node.ctx, ast.Store))
    return next((target for target in targets if target.attr == name), None)


def _collect_model_names(root: ast.AST) -> set[str]:
    """Return the variables and attributes in `root`, without those that conversion adds or replaces."""
    attributes = {
        node.attr for node in _list_nodes(root, ast.Attribute) if getattr(node.value, "id", "") != _RUNTIME_MODULE
    }
    names = attributes | {name.id for name in _list_nodes(root, ast.Name)}
    return names - {_RUNTIME_MODULE, "shape", "bool", "int", "float", "complex"}


def _list_nodes(root: ast.AST, node_type: Any) -> list[Any]:
    """Return the nodes of `node_type` in `root`, in source order."""
    nodes: list[Any] = [node for node in ast.walk(root) if isinstance(node, node_type)]
    return sorted(nodes, key=lambda node: (node.lineno, node.col_offset))
