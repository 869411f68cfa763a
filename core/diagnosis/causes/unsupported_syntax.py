"""The converter transforms a Python expression incorrectly. `jumps.py` has the rules for jump statements."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from ...base.causes import Cause
from ...report.model import Evidence
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..patches import control, syntax
from ..patches.splice import Rewrite


class _Construct(NamedTuple):
    description: str
    fix: str
    rewrite: Rewrite | None = None
    evidence: Evidence = "recording"
    is_circumstantial: bool = False


def explain_unsupported_syntax(context: DiagnosisContext) -> Iterator[Explanation]:
    """Yield a candidate for each construct in the root statement that converts incorrectly with graph values."""
    calls_bool = "bool" in context.get_data_requests(context.node)
    for construct in (*(_find_bool_conversions(context) if calls_bool else ()), *_find_mistranslations(context)):
        # A repair of other lines could remove the symptom, so it would not establish this construct as the cause.
        scopes = [[context.node], *([context.get_statements_in_file()] if construct.evidence == "recording" else [])]
        yield Explanation(
            Cause.UNSUPPORTED_SYNTAX,
            f"{construct.description} {context.symptom}",
            construct.fix,
            repairs=[context.build_repair((construct.rewrite, nodes)) for nodes in scopes if construct.rewrite],
            evidence=construct.evidence,
            is_circumstantial=construct.is_circumstantial,
        )


def _find_bool_conversions(context: DiagnosisContext) -> Iterator[_Construct]:
    code = context.get_code()
    for test in (test for test in code.find_nodes(ast.Compare) if context.may_hold_graph_value(test)):
        if len(test.ops) > 1:
            description = "is not rewritten, so Python converts the first comparison, a graph value, to `bool`."
            yield _Construct(
                f"{context.quote_source(test)} {description}", advice.JOIN_COMPARISONS, syntax.unchain_comparison
            )
        elif isinstance(test.ops[0], ast.In | ast.NotIn):
            description = "makes Python compare a graph value with each item, and convert the result to `bool`."
            yield _Construct(
                f"{context.quote_source(test)} {description}", advice.EXPAND_MEMBERSHIP, syntax.expand_membership_test
            )
    for call in (call for call in code.find_nodes(ast.Call) if context.may_hold_graph_value(call)):
        package, _, name = context.get_callee_name(call).partition(".")
        subject = f"{context.quote_source(call)} is a Python builtin, which converts"
        if package == "builtins" and name in ("min", "max", "sorted"):
            description = f"{subject} a comparison of graph values to `bool`."
            yield _Construct(description, advice.USE_TENSOR_EXTREMES, syntax.use_tensor_extremes)
        elif package == "builtins" and name in ("any", "all"):
            fix = advice.USE_TENSOR_QUANTIFIER.format(name=name)
            yield _Construct(f"{subject} each graph value to `bool`.", fix, syntax.use_tensor_quantifiers)
    if context.statement.kind == "match":
        yield _Construct("`match` is not rewritten for tensors.", advice.USE_IF_STATEMENT, control.convert_match_to_if)
    if any(generator.ifs for generator in code.find_nodes(ast.comprehension)):
        description = "A comprehension's `if` is not rewritten, so Python converts a graph value to `bool`."
        yield _Construct(description, advice.SELECT_WITH_WHERE)


def _find_mistranslations(context: DiagnosisContext) -> Iterator[_Construct]:
    code = context.get_code()
    tests = [getattr(child, "test", None) for child in (*code.statements, *code.find_nodes(ast.IfExp))]
    condition_nodes = {part for test in tests if test for part in ast.walk(test)}
    fails_to_run = context.fails_at_root and context.failure and context.failure.phase == "run"
    for bool_op in code.find_nodes(ast.BoolOp):
        operands = [
            read
            for child in bool_op.values
            if not isinstance(child, ast.Compare)
            for read in context.find_graph_values(child)
        ]
        if bool_op not in condition_nodes and any(read.static and read.static.dtype != "bool" for read in operands):
            description = "returns one of its operands in Python, but becomes a logical op that returns True or False."
            yield _Construct(
                f"{context.quote_source(bool_op)} {description}",
                advice.SELECT_WITH_WHERE,
                syntax.replace_bool_op,
                is_circumstantial=not any(pair.static and pair.static.dtype == "bool" for pair in context.mismatches),
            )
        elif fails_to_run and context.find_graph_values(bool_op.values[0]):
            description = "does not short-circuit once converted: its right operand always runs."
            yield _Construct(
                f"{context.quote_source(bool_op)} {description}", advice.NEST_CONDITIONS, is_circumstantial=True
            )
    for walrus in () if context.statement.is_header else code.find_nodes(ast.NamedExpr):
        description = f"{context.quote_source(walrus)} binds its name inside a generated function, and only there."
        yield _Construct(description, advice.ASSIGN_SEPARATELY, syntax.hoist_walrus, "syntax")
