"""`.numpy()`, `.item()`, `.tolist()`, NumPy or `math` is used on a graph value."""

from __future__ import annotations

import ast

from ...analysis.alignment import TimelineNode
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import DATA_METHODS, is_host_function
from ..patches import host, syntax


def explain_host_read(context: DiagnosisContext) -> Explanation | None:
    """Explain a root cause that depends on reading the data of a graph value."""
    source_nodes = list(context.iter_graph_value_sources(context.node, ("array", "number", "container")))
    fails_on_read = context.fails_at_root and _find_data_method_call(context, context.node)
    for node in (context.node, *source_nodes) if fails_on_read else (*source_nodes, context.node):
        if expression := _find_data_method_call(context, node) or _find_host_computation(context, node):
            return _build_explanation(context, node, expression)
    arrays = [read.name for read in context.reads if read.static and read.static.kind == "array"]
    has_object_array = any(pair.static and pair.static.dtype == "object" for pair in context.mismatches)
    if (
        (context.fails_at_root or has_object_array)
        and arrays
        and any(read.static and read.static.is_in_graph for read in context.reads)
    ):
        return Explanation(
            Cause.HOST_READ,
            f"`{arrays[0]}` is a NumPy array, and NumPy cannot compute with a graph value.",
            advice.CONVERT_ARRAY.format(name=arrays[0]),
            repairs=[context.build_repair(host.convert_arrays_to_tensors)],
            is_circumstantial=True,
            expression=_find_array_operator(context),
        )
    return None


def _find_array_operator(context: DiagnosisContext) -> ast.expr | None:
    """Return the operator in the root that has a NumPy array as an operand, or None."""
    code = context.get_code()
    for node in (*code.find_nodes(ast.BinOp), *code.find_nodes(ast.Compare)):
        if any((value := code.get_value_info(child)) and value.kind == "array" for child in ast.iter_child_nodes(node)):
            return node
    return None


def _find_data_method_call(context: DiagnosisContext, node: TimelineNode) -> ast.Call | None:
    """Return the call in `node` that requests the data of a graph value, such as `x.numpy()`, or None."""
    code = context.get_code(node)
    calls = (call for call in code.find_nodes(ast.Call) if getattr(call.func, "attr", "") in DATA_METHODS)
    # A parameter is recorded as an eager tensor, and becomes a graph value only when an op uses it.
    fails_at_node = context.fails_at_root and node is context.node
    for call in calls:
        if (
            context.get_data_requests(node)
            or context.find_graph_values(call.func, node)
            or (fails_at_node and code.has_tensor(call.func))
        ):
            return call
    return None


def _find_host_computation(context: DiagnosisContext, node: TimelineNode) -> ast.AST | None:
    """Return the expression in `node` that passes a graph value to NumPy or to Python, or None."""
    code, data_requests = context.get_code(node), context.get_data_requests(node)

    def takes_graph_value(expression: ast.AST) -> bool:
        return bool(context.find_graph_values(expression, node))

    for call in code.find_nodes(ast.Call):
        if is_host_function(context.get_callee_name(call, node)) and any(map(takes_graph_value, call.args)):
            return call
    has_key_error = context.fails_at_root and context.failure and context.failure.error_type == "KeyError"
    if data_requests & {"int", "float"} or (has_key_error and "hash" in data_requests):
        return next(code.find_nodes(ast.AST), None)
    for lookup in code.find_nodes(ast.Subscript) if context.fails_at_root and node is context.node else ():
        value_info = code.get_value_info(lookup.value)
        if (
            value_info
            and value_info.kind in ("container", "array", "layer", "text")
            and takes_graph_value(lookup.slice)
        ):
            return lookup
    return next((field for field in code.find_nodes(ast.FormattedValue) if takes_graph_value(field)), None)


def _build_explanation(context: DiagnosisContext, node: TimelineNode, expression: ast.AST) -> Explanation:
    symptom_location = (
        f" The symptom is at {context.format_location(context.node)}." if node is not context.node else ""
    )
    return Explanation(
        Cause.HOST_READ,
        f"{context.quote_source(expression, node)} needs a tensor's data, and there is none while the graph is built: "
        f"the following code receives a graph value instead of a NumPy or Python value.{symptom_location} "
        f"{context.symptom}",
        advice.COMPUTE_WITH_TENSORS,
        node.statement.span,
        [
            context.build_repair((host.replace_host_ops, [node, context.node])),
            context.build_repair((host.replace_host_ops, context.get_statements_in_function(node))),
            context.build_repair((host.replace_host_ops, [node]), host.convert_lookup_table),
            context.build_repair((syntax.expand_membership_test, [node])),
        ],
        is_circumstantial=True,  # `x.item()` and `float(x)` often convert correctly
        expression=expression,
    )
