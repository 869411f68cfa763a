"""Splits a statement into operations, each of which can run alone as a function of its operands."""

from __future__ import annotations

import ast
import builtins
import copy
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from .statements import get_evaluated_parts

APPLY_FUNCTION = "__apply_operation__"  # called with the index of an operation and its operands
OperationKind = Literal["call", "expression", "truth", "store", "unpack", "construct"]
_EXPRESSION_TYPES = (ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.JoinedStr)


class Operation(NamedTuple):
    """One call, operator, store or compound statement. `body` reads `operand_0`, ... and assigns `result`."""

    kind: OperationKind
    node: ast.AST  # in the model's source
    body: str
    callee: str = ""  # of a call: its expression in terms of the operands


class OperationList(NamedTuple):
    """Operations in evaluation order, and an expression that applies them through `APPLY_FUNCTION`."""

    operations: tuple[Operation, ...]
    expression: str


def format_operand_name(index: int) -> str:
    """Return the name that `Operation.body` uses for the operand at `index`."""
    return f"operand_{index}"


def split_statements(statements: Sequence[ast.stmt]) -> OperationList:
    """Return the operations that `statements` evaluate themselves, which excludes the bodies of a header."""
    splitter = _Splitter()
    expressions = [expression for statement in statements for expression in splitter.split_statement(statement)]
    return OperationList(tuple(splitter.operations), ast.unparse(ast.List(expressions, ast.Load())))


def wrap_construct(statements: Sequence[ast.stmt], inputs: Sequence[str], outputs: Collection[str]) -> OperationList:
    """Return `statements` as one operation, from the variables `inputs` to the variables `outputs`."""
    lines = [f"{name} = {format_operand_name(index)}" for index, name in enumerate(inputs)]
    lines += [*map(ast.unparse, statements), f"result = [{', '.join(sorted(outputs))}]"]
    operation = Operation("construct", statements[0], "\n".join(lines))
    return OperationList((operation,), f"{APPLY_FUNCTION}({', '.join(['0', *inputs])})")


class _Splitter(ast.NodeTransformer):
    """Collects operations. `visit` returns a copy of an expression in which each one is a call of `APPLY_FUNCTION`."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def split_statement(self, statement: ast.stmt) -> list[ast.expr]:
        """Return the expressions that evaluate the operations of `statement`."""
        template = _Template(self)
        match statement:
            case ast.If(test) | ast.While(test) | ast.Assert(test):
                return [self._split_condition(test)]
            case ast.Assign([ast.Subscript() | ast.Attribute() as target], value):
                body = f"{ast.unparse(template.abstract_children(target))} = {template.format_operand(value)}"
                return [self._add_operation("store", statement, f"{body}\nresult = operand_0", template)]
            case ast.AugAssign(target, operator, value):
                abstract = template.abstract_children if isinstance(target, ast.Subscript) else template.abstract
                augmented = ast.AugAssign(abstract(target), operator, template.abstract(value))  # pyright: ignore[reportArgumentType]
                kind = "store" if isinstance(target, ast.Subscript) else "expression"
                return [self._add_operation(kind, statement, f"{ast.unparse(augmented)}\nresult = operand_0", template)]
            case ast.Assign([ast.Tuple(targets) | ast.List(targets)], value):
                names = [f"{'*' * isinstance(item, ast.Starred)}item_{index}" for index, item in enumerate(targets)]
                body = f"[{', '.join(names)}] = {template.format_operand(value)}\nresult = [{', '.join(names)}]"
                return [self._add_operation("unpack", statement, body, template)]
            case ast.Assign(value=value) | ast.AnnAssign(value=value) | ast.Return(value) | ast.Expr(value):
                return [self.visit(value)] if value else []
        parts = (part for part in get_evaluated_parts(statement) if isinstance(part, ast.expr))
        return [self.visit(part) for part in parts if not isinstance(getattr(part, "ctx", None), ast.Store)]

    def generic_visit(self, node: ast.AST) -> ast.AST:
        template = _Template(self)
        if isinstance(node, ast.Call):
            call = template.abstract_call(node)
            return self._add_operation("call", node, f"result = {ast.unparse(call)}", template, ast.unparse(call.func))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self._split_condition(node)
        if isinstance(node, _EXPRESSION_TYPES):
            body = f"result = {ast.unparse(template.abstract_children(node))}"
            return self._add_operation("expression", node, body, template)
        if isinstance(node, ast.IfExp):
            return ast.IfExp(self._split_condition(node.test), self.visit(node.body), self.visit(node.orelse))
        return super().generic_visit(_copy_node(node))

    def _split_condition(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.BoolOp):
            return ast.BoolOp(test.op, [self._split_condition(value) for value in test.values])
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return ast.UnaryOp(test.op, self._split_condition(test.operand))
        template = _Template(self)
        body = f"if {template.format_operand(test)}:\n    result = 1\nelse:\n    result = 0"
        return self._add_operation("truth", test, body, template)

    def _add_operation(
        self, kind: OperationKind, node: ast.AST, body: str, template: _Template, callee: str = ""
    ) -> ast.expr:
        self.operations.append(Operation(kind, node, body, callee))
        return ast.Call(ast.Name(APPLY_FUNCTION), [ast.Constant(len(self.operations) - 1), *template.operands], [])


class _Template(ast.NodeTransformer):
    """Replaces the subexpressions of one operation with operand names."""

    def __init__(self, splitter: _Splitter) -> None:
        self._splitter = splitter
        self.operands: list[ast.expr] = []

    def abstract(self, node: ast.expr) -> ast.expr:
        """Return the name of a new operand that has the value of `node`."""
        self.operands.append(self._splitter.visit(node))
        return ast.Name(format_operand_name(len(self.operands) - 1))

    def format_operand(self, node: ast.expr) -> str:
        """Return the source of `abstract(node)`."""
        return ast.unparse(self.abstract(node))

    def abstract_children(self, node: ast.AST) -> ast.AST:
        """Return a copy of `node` whose subexpressions are operands."""
        return super().generic_visit(_copy_node(node))

    def abstract_call(self, call: ast.Call) -> ast.Call:
        """Return `call` on operands. A builtin or a method keeps its name, by which a converter may recognize it."""
        function = call.func
        if isinstance(function, ast.Attribute):
            function = ast.Attribute(self.abstract(function.value), function.attr)
        elif not (isinstance(function, ast.Name) and hasattr(builtins, function.id)):
            function = self.abstract(function)
        return ast.Call(function, list(map(self.visit, call.args)), list(map(self.visit, call.keywords)))

    def generic_visit(self, node: ast.AST) -> ast.AST:
        is_structure = isinstance(node, ast.Slice | ast.Starred | ast.Tuple | ast.FormattedValue | ast.Constant)
        return self.abstract(node) if isinstance(node, ast.expr) and not is_structure else self.abstract_children(node)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        return ast.FormattedValue(self.abstract(node.value), node.conversion, node.format_spec)


def _copy_node(node: ast.AST) -> ast.AST:
    """Return a shallow copy of `node` with its own lists, which `NodeTransformer` edits in place."""
    node_copy = copy.copy(node)
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            setattr(node_copy, name, list(value))
    return node_copy
