"""`isinstance`, `type` or `hasattr` returns a different result for a graph value."""

from __future__ import annotations

import ast

from ...analysis.alignment import TimelineNode
from ...analysis.fault_localization import ReadPair
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import is_type_test
from ..patches import syntax


def explain_type_test(context: DiagnosisContext) -> Explanation | None:
    """Explain a type test of a graph value, in the root statement or in one that selects a callable for it."""
    # Callables and objects are not compared, so a statement that selects one by a type test is never a root cause.
    selector_nodes = [
        origin.node
        for origin in context.dependence.get_inputs(context.node)
        if origin.node.event.role == "statement" and origin.node.pairs
        if all(pair.eager and pair.eager.kind in ("callable", "object") for pair in origin.node.pairs)
    ]
    return next(filter(None, (_explain_statement(context, node) for node in (context.node, *selector_nodes))), None)


def _explain_statement(context: DiagnosisContext, node: TimelineNode) -> Explanation | None:
    if context.is_graph_header(node):
        return None
    graph_reads = [read for read in context.get_reads(node) if read.static and read.static.is_in_graph]
    reads_container = any(read.value_info.kind == "container" for read in node.event.reads)
    for call in context.get_code(node).find_nodes(ast.Call):
        if not (is_type_test(context.get_callee_name(call, node)) and call.args):
            continue
        tested_reads = context.find_graph_values(call.args[0], node)
        is_recorded = context.get_code(node).get_value_info(call.args[0]) is not None
        if not tested_reads and (is_recorded or not (graph_reads or reads_container)):
            continue
        if not context.may_hold_graph_value(call.args[0], node) or _has_equal_result(context, node, call, tested_reads):
            continue
        types = [(read.name, read.eager.type, read.static.type) for read in tested_reads if read.eager and read.static]
        type_difference = "".join(
            f" `{name}` is a `{eager_type}` eagerly, but a `{static_type}` there."
            for name, eager_type, static_type in types[:1]
            if eager_type != static_type
        )
        is_tensor = all(read.eager.is_tensor for read in tested_reads if read.eager)
        # The test has an effect if it selects a path, a callable or a Python value.
        has_effect = context.root.is_condition or node is not context.node or _selects_value(context, call)
        return Explanation(
            Cause.TYPE_TEST,
            f"{context.quote_source(call, node)} is evaluated during conversion, when tensors and the values that "
            f"depend on them are graph values.{type_difference} {context.symptom}",
            advice.ACCEPT_GRAPH_VALUE if is_tensor else advice.REMOVE_TYPE_TEST,
            node.statement.span,
            [
                context.build_repair((syntax.widen_type_test, nodes))
                for nodes in ([node], context.get_statements_in_file())
            ],
            evidence="recording" if has_effect else "syntax",
            is_circumstantial=not context.root.is_condition,
        )
    return None


def _selects_value(context: DiagnosisContext, call: ast.Call) -> bool:
    """Return whether `call` is in the condition of an expression, or the root has a mismatch of Python values."""
    code = context.get_code()
    tests = [node.test for node in code.find_nodes(ast.IfExp)]
    tests += [test for generator in code.find_nodes(ast.comprehension) for test in generator.ifs]
    has_python_mismatch = any(pair.static and not pair.static.is_tensor for pair in context.mismatches)
    return has_python_mismatch or any(call in ast.walk(test) for test in tests)


def _has_equal_result(context: DiagnosisContext, node: TimelineNode, call: ast.Call, reads: list[ReadPair]) -> bool:
    """Return whether `call` is an `isinstance` whose classes exclude the tested value on both sides."""
    if context.get_callee_name(call, node) != "builtins.isinstance" or not reads or len(call.args) != 2:
        return False
    classes = [context.get_code(node).get_value_info(item) for item in getattr(call.args[1], "elts", call.args[1:])]
    if not all(read.eager and read.eager.is_tensor for read in reads):
        return False
    return all(cls and cls.text.partition(".")[0] in ("builtins", "numpy") for cls in classes)
