"""The program computes in a different dtype than the eager run."""

from __future__ import annotations

import ast

import numpy as np

from ...analysis.alignment import TimelineNode, ValuePair
from ...analysis.float64_reference import is_half_precision
from ...base.causes import Cause
from ...recording.store import decode_number_key
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import is_amp_function
from ..patches import host, memory
from ..search_limits import MAX_DTYPE_NODES

_WIDE_DTYPES = ("int64", "float64")
_MAX_EXACT_FLOAT32_INTEGER = 2**24


def explain_dtype_mismatch(context: DiagnosisContext) -> Explanation | None:
    """Explain a mismatch that a narrowing cast or a different result dtype causes."""
    upstream = {context.root.node, *context.dependence.iter_upstream(context.node, MAX_DTYPE_NODES)}
    for node in sorted(upstream, key=lambda node: node.index):
        for pair in node.pairs:
            explanation = _explain_narrowed_number(context, node, pair) or _explain_declared_dtype(context, node, pair)
            if explanation:
                return explanation
    if explanation := _explain_half_precision(context):
        return explanation
    for pair in context.mismatches:
        if pair.eager and pair.eager.dtype in _WIDE_DTYPES and _is_off_by_float32_rounding(context, pair):
            return Explanation(
                Cause.DTYPE,
                f"{context.symptom} That equals the rounding error of float32: the graph casts a Python scalar or a "
                f"value of {pair.eager.dtype} to float32 here.",
                advice.WIDEN_SCALAR.format(dtype=pair.eager.dtype),
                repairs=[
                    context.build_repair(memory.widen_scalars(pair.eager.dtype)),
                    context.build_repair(host.replace_host_ops),
                ],
            )
        if (
            pair.eager
            and pair.static
            and pair.eager.dtype
            and pair.static.dtype not in (None, "object")
            and pair.eager.dtype != pair.static.dtype
        ):
            return Explanation(
                Cause.DTYPE,
                f"{context.symptom} The graph and the eager op infer this result's dtype by different rules.",
                advice.CAST_RESULT.format(dtype=pair.eager.dtype),
                repairs=[
                    context.build_repair(host.replace_host_ops),
                    context.build_repair(memory.append_to_value(f'.astype("{pair.eager.dtype}")')),
                ],
            )
    return None


def _explain_half_precision(context: DiagnosisContext) -> Explanation | None:
    """Explain a float32 result that the program computes in half precision, as under `auto_cast` on the CPU."""
    if not any(
        pair.eager and pair.static and pair.eager.dtype == pair.static.dtype == "float32" for pair in context.mismatches
    ):
        return None
    headers = (
        header for header in context.dependence.get_enclosing_headers(context.node) if header.statement.kind == "with"
    )
    uses_auto_cast = any(is_amp_function(name) for header in headers for name in context.get_callable_names(header))
    ops = (op for program in context.run_comparison.unprobed.programs for op in program.ops)
    if not (
        uses_auto_cast
        and any(op.span and context.statement.contains_span(op.span) and is_half_precision(op) for op in ops)
    ):
        return None
    return Explanation(
        Cause.DTYPE,
        f"Under `auto_cast` this line runs in half precision once converted, but not eagerly. {context.symptom}",
        advice.DISABLE_AUTO_CAST,
    )


def _is_off_by_float32_rounding(context: DiagnosisContext, pair: ValuePair) -> bool:
    """Return whether the error of `pair` is within the float32 rounding error of its value or of a scalar operand."""
    store = context.run_comparison.store
    keys = [value_info.key or "" for value_info in (pair.eager, pair.static) if value_info]
    if not (pair.comparison and pair.comparison.error and all(map(store.has_data, keys))):
        return False
    eager_value, static_value = (store.read(key).astype("float64") for key in keys)
    numbers = [
        decode_number_key(read.eager.key)
        for read in context.reads
        if read.eager and read.eager.kind == "number" and read.eager.key
    ]
    numbers += [
        constant.value
        for constant in context.get_code().find_nodes(ast.Constant)
        if isinstance(constant.value, int | float)
    ]
    magnitude = max([float(np.abs(eager_value).max()), *map(abs, numbers)])
    return float(np.abs(eager_value - static_value).max()) <= 2 * float(np.finfo("float32").eps) * magnitude


def _explain_narrowed_number(context: DiagnosisContext, node: TimelineNode, pair: ValuePair) -> Explanation | None:
    """Explain a Python number, which has at least 64 bits, that became a narrower tensor and lost precision."""
    eager_value, static_value = pair.eager, pair.static
    if not (
        eager_value
        and static_value
        and eager_value.kind == "number"
        and eager_value.key
        and static_value.dtype in ("float32", "int32", "float16")
    ):
        return None
    value = decode_number_key(eager_value.key)
    if isinstance(value, complex) or not context.run_comparison.store.has_data(static_value.key):
        return None
    static_number = context.run_comparison.store.read(static_value.key or "").reshape(-1)[0].item()
    with np.errstate(all="ignore"):
        narrowed_number = np.asarray(value).astype(static_value.dtype).item()
    node = context.get_computing_node(node)
    reads_wide_dtype = any(read.value_info.dtype in _WIDE_DTYPES for read in node.event.reads)
    if (
        static_number == value
        or static_number != narrowed_number
        or not (reads_wide_dtype or pair.is_mismatch or abs(value) > _MAX_EXACT_FLOAT32_INTEGER)
    ):
        return None
    return Explanation(
        Cause.DTYPE,
        f"{context.format_value_name(pair)} is the Python number {value!r} eagerly. In the graph it is a "
        f"{static_value.dtype} tensor with the value {static_number!r}. "
        f"{context.symptom if node is not context.root.node else ''}",
        advice.KEEP_WIDE_TENSOR,
        node.statement.span,
        [context.build_repair((host.replace_host_ops, [node]))],
    )


def _explain_declared_dtype(context: DiagnosisContext, node: TimelineNode, pair: ValuePair) -> Explanation | None:
    """Explain a value whose declared dtype in the program differs from the dtype that its kernel returns."""
    static_value = pair.static
    if not (
        pair.eager
        and static_value
        and static_value.declared_type
        and static_value.dtype == pair.eager.dtype != static_value.declared_type.dtype
    ):
        return None
    return Explanation(
        Cause.DTYPE,
        f"The graph declares `{pair.name}` as {static_value.declared_type.dtype}, but its op returns "
        f"{static_value.dtype}, so the ops that use it are chosen for the wrong dtype.",
        advice.CAST_INPUT.format(dtype=static_value.declared_type.dtype),
        node.statement.span,
    )
