"""A write through a view, or an in-place call, is lost or unsupported."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ...analysis.alignment import TimelineNode
from ...base.causes import Cause
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import VIEW_METHODS, PaddleError
from ..patches import memory
from ..patches.splice import Code, Repair, Rewrite
from ..search_limits import MAX_ALIASING_READER_NODES, MAX_ALIASING_WRITER_NODES, MAX_VIEW_NODES
from .layer_state import get_state_writes


def get_mutated_tensor_names(node: TimelineNode) -> list[str]:
    """Return the names of the tensors that `node` changed in place in the eager run."""
    writes = node.eager.writes if node.eager else ()
    return [
        write.name for write in writes if write.in_place and any(value_info.is_tensor for _, value_info in write.leaves)
    ]


def _writes_in_place(context: DiagnosisContext, node: TimelineNode) -> bool:
    code = context.get_code(node)
    if code.sets_stop_gradient:
        return False
    writes = node.eager.writes if node.eager else ()
    return any(write.in_place and write.value_info.is_tensor for write in writes) or _writes_indirectly(code)


def _writes_indirectly(code: Code) -> bool:
    """Return whether the statement stores into a tensor that has no name, or calls an in-place method."""
    for subscript in code.find_nodes(ast.Subscript):
        if isinstance(subscript.ctx, ast.Store) and not code.get_value_info(subscript.value):
            index_info = code.get_value_info(subscript.slice)
            is_key = isinstance(getattr(subscript.slice, "value", None), str) or (
                index_info and index_info.type == "str"
            )
            if not is_key:
                return True
    return bool(_find_inplace_targets(code))


def _find_inplace_targets(code: Code) -> list[ast.expr]:
    targets = filter(None, (memory.get_inplace_target(code, call) for call in code.find_nodes(ast.Call)))
    return [target for target in targets if (value_info := code.get_value_info(target)) is None or value_info.is_tensor]


def _choose_fix(code: Code) -> str:
    has_store = any(isinstance(subscript.ctx, ast.Store) for subscript in code.find_nodes(ast.Subscript))
    return advice.WRITE_TO_BASE if has_store else advice.ASSIGN_NEW_TENSOR


def explain_inplace_write(context: DiagnosisContext) -> Explanation | None:
    """Explain a root statement that writes in place."""
    node, code = context.node, context.get_code()
    if node.statement.kind == "def" or not _writes_in_place(context, node):
        return None
    mutated_names = get_mutated_tensor_names(node)
    mismatching_names = [pair.variable for pair in context.mismatches if pair.variable in mutated_names]
    operands = map(code.get_text, _find_inplace_targets(code))
    target_names = [name for name in (*map(".".join, node.statement.mutations), *operands) if name in mutated_names]
    alias_names = [name for name in mismatching_names if name not in target_names]
    is_recorded = not context.fails_at_root
    # A store into a named tensor does update it in the graph, so a mismatch of that tensor has another cause.
    is_store_wrong = len(alias_names) < len(mismatching_names) and _choose_fix(code) == advice.WRITE_TO_BASE
    is_store_wrong = is_store_wrong and not _writes_indirectly(code)
    if context.fails_at_root:
        target = f"changes `{mutated_names[0]}`" if mutated_names else "writes"
        description = f"This line {target} in place, which the converter does not support here."
        is_recorded = PaddleError.WRITE_TO_VIEW.matches_failure(context.failure)
    elif alias_names:
        via_target = f" through `{target_names[0]}`" if target_names else ""
        description = (
            f"Eagerly this write{via_target} also changes `{alias_names[0]}`, which shares its memory. In the graph "
            "it does not."
        )
    elif mismatching_names and not is_store_wrong:
        description = (
            f"Eagerly this changes `{mismatching_names[0]}` in place. In the graph it creates a new value, which is "
            "discarded."
        )
    else:
        description = (
            "This line writes in place, and the graph does not preserve the eager order and aliasing of writes."
        )
    return Explanation(
        Cause.ALIASING,
        f"{description} {context.symptom}",
        advice.WRITE_TO_BASE if alias_names else _choose_fix(code),
        repairs=_build_repairs(context, node),
        evidence="recording" if is_recorded else "syntax",
        is_circumstantial=not context.fails_at_root and (is_store_wrong or not mismatching_names),
    )


def explain_earlier_write(context: DiagnosisContext) -> Explanation | None:
    """Explain a root cause whose inputs matched when they were computed, and were then overwritten in place."""
    if PaddleError.WRITE_TO_VIEW.matches_failure(context.failure):
        return _explain_unsupported_view(context)
    if context.statement.kind == "def":
        return None
    root_upstream = set(context.dependence.iter_upstream(context.node, MAX_ALIASING_READER_NODES))
    writers = [
        node
        for node in context.preceding_nodes
        if _is_statement_of_call(context, node) and _writes_in_place(context, node)
    ]
    for node in writers:
        writer_upstream = context.dependence.iter_upstream(node, MAX_ALIASING_WRITER_NODES)
        if node in root_upstream or (not root_upstream.isdisjoint(writer_upstream) and not context.failure):
            symptom = "an error" if context.failure else "a mismatch"
            probe_remark = (
                ""
                if context.mismatches or context.failure
                else " Probes constrain the order of ops and hide the fault, so the steps match."
            )
            message = (
                "This line writes in place to memory that is used later, and the graph does not preserve the eager "
                f"order and aliasing of such writes. It causes {symptom} at "
                f"{context.format_location(context.node)}.{probe_remark}"
            )
            # A lost write changes values. It explains an error only if a repair shows that.
            changes_value = not context.fails_at_root and _reads_tensor(context)
            return Explanation(
                Cause.ALIASING,
                message,
                _choose_fix(context.get_code(node)),
                node.statement.span,
                _build_repairs(context, node),
                evidence="recording" if changes_value else "syntax",
                is_circumstantial=True,
            )
    return None


def _reads_tensor(context: DiagnosisContext) -> bool:
    return any(read.value_info.kind not in ("number", "text", "callable") for read in context.node.event.reads)


def _is_statement_of_call(context: DiagnosisContext, node: TimelineNode) -> bool:
    return node.event.call == context.call and node.event.role == "statement"


def _explain_unsupported_view(context: DiagnosisContext) -> Explanation | None:
    """Explain a program that was rejected after tracing because it writes to memory that a view shares."""
    for node in context.run_comparison.timeline.nodes:
        if not (_is_statement_of_call(context, node) and (get_state_writes(node) or _writes_in_place(context, node))):
            continue
        upstream = context.dependence.iter_upstream(node, MAX_VIEW_NODES)
        views = (source for source in upstream if source is not node and _creates_view(context, source))
        if view := next(views, None):
            return Explanation(
                Cause.ALIASING,
                f"This line writes in place to memory that the view created at {context.format_location(view)} "
                "shares, which the converter does not support.",
                advice.COPY_VIEW,
                node.statement.span,
                [*_build_repairs(context, node), *_build_clone_repairs(context, view)],
            )
    message = "The model writes in place to memory that a view shares, which the converter does not support."
    return Explanation(Cause.ALIASING, message, advice.COPY_VIEW)


def _build_clone_repairs(context: DiagnosisContext, view: TimelineNode) -> list[Repair | None]:
    names = (read.name for read in view.event.reads if read.value_info.is_tensor)
    return [context.build_repair((memory.clone_attribute_reads(name), [view])) for name in names]


def _creates_view(context: DiagnosisContext, node: TimelineNode) -> bool:
    code = context.get_code(node)
    has_subscript = any(code.has_tensor(expression.value) for expression in code.find_nodes(ast.Subscript))
    return node.event.role == "statement" and (
        has_subscript or any(expression.attr in VIEW_METHODS for expression in code.find_nodes(ast.Attribute))
    )


def _build_repairs(context: DiagnosisContext, node: TimelineNode) -> list[Repair | None]:
    file_statements = context.get_statements_in_file()
    return [
        context.build_repair((memory.replace_inplace_calls, [node]), (memory.join_subscripts, [node])),
        context.build_repair(*_generate_write_backs(context, node)),
        context.build_repair(
            (memory.replace_inplace_calls, file_statements), (memory.join_subscripts, file_statements)
        ),
        context.build_repair((memory.store_with_setitem, [node])),
    ]


def _generate_write_backs(
    context: DiagnosisContext, node: TimelineNode
) -> Iterator[tuple[Rewrite, list[TimelineNode]]]:
    """Yield rewrites that copy each view that `node` changes back to its base tensor, after every write."""
    for view in (chain[0] for chain in node.statement.mutations if len(chain) == 1):
        definitions = context.dependence.get_writers(node, view)
        while definitions and view in get_mutated_tensor_names(definitions[0].node):
            definitions = context.dependence.get_writers(definitions[0].node, view)
        if definitions:
            definition = definitions[0].node
            view_writers = [
                other_node
                for other_node in context.get_statements_in_function(node)
                if (view,) in other_node.statement.mutations
            ]
            build_write_back = memory.write_row_back if definition.event.role == "iteration" else memory.write_view_back
            yield memory.replace_inplace_calls, view_writers
            yield build_write_back(view, context.get_code(context.get_computing_node(definition))), view_writers
