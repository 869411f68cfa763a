"""Rewrites of statements that fail because a size is known only at run time."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .splice import IS_EAGER, Code, Splice


def _is_shape(code: Code, node: ast.expr) -> bool:
    match node:
        case ast.Attribute(attr="shape"):
            return True
        case ast.Subscript(value, ast.Slice()) | ast.Call(ast.Name("list" | "tuple"), [value]):
            return _is_shape(code, value)
        case ast.List(sizes) | ast.Tuple(sizes):
            return any(getattr(part, "attr", "") == "shape" for size in sizes for part in ast.walk(size))
    return bool((value_info := code.get_value_info(node)) and value_info.type in ("list", "tuple", "Size"))


def _find_shape_comparisons(code: Code) -> Iterator[ast.Compare]:
    for node in code.find_nodes(ast.Compare):
        if len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            if _is_shape(code, node.left) or _is_shape(code, node.comparators[0]):
                yield node


def validate_shape_eagerly(code: Code) -> Iterator[Splice]:
    """Restrict `if x.shape != [...]: raise` to the eager model. Conversion would run the `raise` in any case."""
    match code.statements:
        case [ast.If(test, [*_, ast.Raise()])] if any(_find_shape_comparisons(code)):
            text = f"({code.get_text(test)})" if isinstance(test, ast.BoolOp | ast.IfExp) else code.get_text(test)
            yield code.replace_node(test, f"{IS_EAGER} and {text}")


def compare_shapes_as_tensors(code: Code) -> Iterator[Splice]:
    """Rewrite `x.shape == [n, 4]` to a comparison of the lengths, and one of the sizes as tensors."""
    for node in _find_shape_comparisons(code):
        operands = (node.left, node.comparators[0])
        lengths = [
            str(len(operand.elts))
            if isinstance(operand, ast.List | ast.Tuple)
            and not any(isinstance(size, ast.Starred) for size in operand.elts)
            else f"len({code.get_text(operand)})"
            for operand in operands
        ]
        tensors = [
            f"paddle.to_tensor({code.get_text(operand)})"
            if isinstance(operand, ast.List)
            else f"paddle.to_tensor(list({code.get_text(operand)}))"
            for operand in operands
        ]
        test, connective, quantifier = ("==", "and", "all") if isinstance(node.ops[0], ast.Eq) else ("!=", "or", "any")
        text = f"{lengths[0]} {test} {lengths[1]} {connective} paddle.{quantifier}({tensors[0]} {test} {tensors[1]})"
        yield code.replace_node(node, text if code.is_entire_value(node) else f"({text})")


def skip_empty_assignment(code: Code) -> Iterator[Splice]:
    """Once converted, run `x[:, 1:] = value` only if the slice has an element."""
    match code.statements:
        case [ast.Assign([ast.Subscript() as target]) as statement]:
            if any(isinstance(node, ast.Slice) for node in ast.walk(target.slice)):
                start = code.get_text_range(statement)[0]
                header = f"if {IS_EAGER} or paddle.numel({code.get_text(target)}) > 0:"
                yield Splice(start, start, f"{header}\n{code.get_body_indent(statement)}")
