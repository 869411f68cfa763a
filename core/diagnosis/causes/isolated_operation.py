"""An operation or a statement fails, or has a different result, when it is converted alone."""

from __future__ import annotations

import ast

from ...base.causes import Cause
from ...base.text_format import format_list
from ...source.statements import is_inplace_method
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..isolated_runs import IsolatedFault, find_faulty_operation, is_construct_faulty, is_statement_faulty
from ..paddle_conventions import (
    DATA_METHODS,
    PaddleError,
    is_host_function,
    is_mode_test,
    is_paddle_function,
    is_type_test,
)
from ..patches import conditions, host, memory, syntax
from ..patches.splice import Rewrite

_COPY_METHODS = ("set_value", "copy_")


def explain_faulty_operation(context: DiagnosisContext, *, must_reproduce: bool) -> Explanation | None:
    """Explain the operation of the root that is faulty alone.

    With `must_reproduce`, an operation that only has a different result does not explain a failure.
    """
    fault = find_faulty_operation(context)
    if fault is None or (must_reproduce and context.fails_at_root and fault.kind != "failure"):
        return None
    cause, description, fix, rewrite = _classify_fault(context, fault)
    scopes = ([context.node], context.get_statements_in_file()) if rewrite else ()
    return Explanation(
        cause,
        f"{context.quote_source(fault.operation.node)} {description} {context.symptom}",
        fix,
        repairs=[context.build_repair((rewrite, nodes)) for nodes in scopes if rewrite],
        evidence="experiment",
        expression=fault.operation.node,
    )


def explain_faulty_statement(context: DiagnosisContext) -> Explanation | None:
    """Explain a statement that has the root's symptom when it runs alone, although no single operation of it has."""
    statement, timeline = context.statement, context.run_comparison.timeline
    if not context.has_matching_inputs:
        return None
    effect = f"{'fails' if context.fails_at_root else 'has a different result'} even when it is converted alone"
    if statement.is_header:
        if not ((context.fails_at_root or context.root.is_condition) and is_construct_faulty(context, context.node)):
            return None
        message = f"This `{statement.kind}` statement {effect}."
        return Explanation(Cause.UNSUPPORTED_SYNTAX, message, "", evidence="experiment")
    entries = (node for node in timeline.nodes if node.event.role == "enter" and node.event.caller)
    calls_model = any(timeline.get_caller(node.context) is context.node for node in entries)
    if statement.kind == "def" or calls_model or not is_statement_faulty(context):
        return None
    code = context.get_code()
    calls = (call for call in code.find_nodes(ast.Call) if _is_paddle_call(context, call))
    if names := format_list(dict.fromkeys(context.quote_source(call.func) for call in calls), 3):
        message = f"This statement, which calls {names}, {effect}, on the eager inputs. {context.symptom}"
        return Explanation(Cause.UNSUPPORTED_API, message, advice.REPLACE_API, evidence="experiment")
    message = f"This statement calls no function of Paddle, and {effect}, on the eager inputs. {context.symptom}"
    return Explanation(Cause.UNSUPPORTED_SYNTAX, message, "", evidence="experiment")


def _is_paddle_call(context: DiagnosisContext, call: ast.Call) -> bool:
    code = context.get_code()
    value_info = code.get_value_info(call.func)
    is_method_or_layer = code.has_tensor(call.func) or bool(value_info and value_info.kind == "layer")
    return is_method_or_layer or is_paddle_function(context.get_callee_name(call))


def _classify_fault(context: DiagnosisContext, fault: IsolatedFault) -> tuple[Cause, str, str, Rewrite | None]:
    """Return the cause, the predicate of the message, the fix and the rewrite for `fault`."""
    node, code, fails = fault.operation.node, context.get_code(), fault.kind == "failure"
    effect = f"{'fails' if fails else 'has a different result'} even when it is converted alone, on the eager inputs."
    if fault.kind == "nondeterministic":
        description = "has a new value each time that Python runs it. The program keeps the value from conversion."
        return Cause.FROZEN_VALUE, description, advice.PASS_VALUE_AS_TENSOR, None
    if fault.kind == "layout":
        description = (
            "is computed incorrectly by eager Paddle, not by the program: it writes to a view that is not contiguous, "
            "and the same eager write to a contiguous copy has a different result."
        )
        name = ".".join(context.statement.mutations[0]) if context.statement.mutations else "x"
        return Cause.UNSUPPORTED_API, description, advice.MAKE_CONTIGUOUS.format(name=name), None
    if fault.operation.kind == "truth" and isinstance(node, ast.expr) and not fails:
        description = (
            "is a tensor used as a condition. Eagerly it is true only above zero; once converted, unless zero."
        )
        fix = advice.COMPARE_EXPLICITLY.format(name=code.format_operand(node))
        return Cause.UNSUPPORTED_SYNTAX, description, fix, conditions.compare_with_zero(node)
    if fault.operation.kind in ("truth", "unpack"):
        return Cause.UNSUPPORTED_SYNTAX, effect, "", None
    callee = context.get_callee_name(node) if isinstance(node, ast.Call) else ""
    method = getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""
    if callee in ("builtins.int", "builtins.float") and not fails:
        description = "becomes a 32-bit cast, which cannot represent this value."
        return Cause.DTYPE, description, advice.KEEP_WIDE_TENSOR, host.replace_host_ops
    if is_mode_test(callee):
        description = "has another result during conversion, and the code that it selects computes something else."
        return Cause.UNSUPPORTED_API, description, advice.ALIGN_MODE_BRANCHES, None
    if is_type_test(callee):
        return Cause.TYPE_TEST, effect, advice.ACCEPT_GRAPH_VALUE, syntax.widen_type_test
    if method in DATA_METHODS or is_host_function(callee) or isinstance(node, ast.JoinedStr):
        return (
            Cause.HOST_READ,
            f"needs a tensor's data, and {effect}",
            advice.COMPUTE_WITH_TENSORS,
            host.replace_host_ops,
        )
    if method in _COPY_METHODS and (target := memory.get_inplace_target(code, node)):
        fix = advice.USE_ASSIGN.format(name=code.get_text(target))
        return Cause.UNSUPPORTED_API, effect, fix, memory.store_with_assign
    is_statement = any(isinstance(statement, ast.Expr) and statement.value is node for statement in code.statements)
    if is_inplace_method(method) and is_statement:
        return Cause.ALIASING, f"writes in place, and {effect}", advice.ASSIGN_NEW_TENSOR, memory.replace_inplace_calls
    is_dtype_rejected = fails and PaddleError.DTYPE_CHECK.matches_failure(context.failure)
    fix = advice.CAST_TO_ACCEPTED_DTYPE if is_dtype_rejected else advice.REPLACE_API
    return Cause.UNSUPPORTED_API, effect, fix, syntax.use_static_equivalent
