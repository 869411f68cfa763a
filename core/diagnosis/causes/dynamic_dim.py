"""A dynamic dimension is used as a Python int, or read as -1."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import partial

from ...analysis.alignment import TimelineNode
from ...base.causes import Cause
from ...base.span import Span
from ...ir.types import format_shape
from ...source.statements import get_called_name
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import PaddleError
from ..patches import host
from ..search_limits import MAX_GENERATOR_CALL_NODES


def explain_dynamic_dimension(context: DiagnosisContext) -> Explanation | None:
    """Explain a root cause that depends on the size of a dynamic dimension."""
    # Fixed sizes would also hide a mismatch of two paths, by making their condition a Python bool.
    if PaddleError.BRANCH_TYPES.matches_failure(context.failure):
        return None
    root_reads_size = _reads_dynamic_dimension(context, context.node)
    is_minus_one = root_reads_size and any(pair.static and pair.static.text == "-1" for pair in context.mismatches)
    size_sources = [
        node
        for node in context.iter_graph_value_sources(context.node, ("number",))
        if _reads_dynamic_dimension(context, node)
    ]
    comes_from_spec = context.target_context.has_dynamic_dimensions
    # Ops such as `nonzero` create a dynamic dimension that does not come from the spec.
    needs_int = context.fails_at_root and not context.statement.is_header and bool(root_reads_size or size_sources)
    if not (is_minus_one or comes_from_spec or needs_int):
        return None
    source = context.node if root_reads_size or not size_sources else size_sources[0]
    dynamic_shape = _describe_dynamic_shape(context, source) or _describe_dynamic_shape(context, context.node)
    shape_text = f"{dynamic_shape}, where `?` is a dynamic dimension" if dynamic_shape else "A dimension is dynamic"
    generator_span = None if root_reads_size else _find_size_read_in_generator(context)
    fix = advice.FIX_DIMENSION
    if generator_span or is_minus_one or (root_reads_size and not _is_rewritten(context)):
        description = "Code that Paddle does not rewrite (a property, lambda, generator or `__init__`) reads it as -1."
        fix = advice.AVOID_SIZE if generator_span else advice.READ_SIZE_AT_RUN_TIME
    elif context.fails_at_root and _compares_shapes(context):
        description = "Python compares the sizes of two shapes one by one, and converts each result to `bool`."
        bodies = (child for statement in context.get_code().statements for child in getattr(statement, "body", ()))
        raises = any(isinstance(child, ast.Raise) for child in bodies)
        fix = advice.CHECK_ONLY_EAGERLY if raises else advice.COMPARE_SIZES
    elif context.fails_at_root and (root_reads_size or size_sources):
        read_location = f", read at {context.format_location(source)}," if source is not context.node else ""
        description = f"That size{read_location} is a graph value, and this line needs a Python int."
        fix = advice.AVOID_SIZE
    elif root_reads_size or size_sources or _has_tensor_symptom(context):
        description = f"With fixed sizes this line {'runs' if context.fails_at_root else 'has no mismatch'}."
    else:
        return None  # a rerun without the spec differs in more than its sizes, and nothing else points to them
    needs_rerun = comes_from_spec and not is_minus_one
    rewrites = (host.compare_sizes_at_run_time, host.read_size_at_run_time, host.read_size_as_float)
    return Explanation(
        Cause.DYNAMIC_DIM,
        f"{shape_text}. {description} {context.symptom}",
        f"{fix} Alternatively: {advice.FIX_DIMENSION}" if needs_rerun and fix == advice.AVOID_SIZE else fix,
        generator_span,
        [context.build_repair(rewrite) for rewrite in rewrites],
        evidence="syntax" if needs_rerun else "recording",
        confirm=partial(is_fixed_by_static_shapes, context) if needs_rerun else None,
        is_circumstantial=not (is_minus_one or comes_from_spec),
    )


def _has_tensor_symptom(context: DiagnosisContext) -> bool:
    has_tensor_mismatch = any(pair.static and pair.static.is_tensor for pair in context.mismatches)
    return context.fails_at_root or context.root.is_condition or has_tensor_mismatch


def _compares_shapes(context: DiagnosisContext) -> bool:
    comparisons = context.get_code().find_nodes(ast.Compare)
    is_equality = any(isinstance(node.ops[0], ast.Eq | ast.NotEq) for node in comparisons)
    return is_equality and "bool" in context.get_data_requests(context.node)


def _is_rewritten(context: DiagnosisContext) -> bool:
    site, function = context.run_comparison.get_site(context.node), context.statement.function
    return bool(site and site.rewritten and function and function.name != "<lambda>")


def is_fixed_by_static_shapes(context: DiagnosisContext) -> bool:
    """Return whether the root cause disappears without the spec, for a reason that concerns its dynamic dimensions."""
    # Without the spec, each input shape is converted separately, which would also fix a frozen value.
    is_fixed = context.target_context.has_dynamic_dimensions and context.is_fixed_by_rerun(use_spec=False)
    return is_fixed and not (context.reuses_program and context.is_fixed_by_rerun(convert_per_call=True))


def _describe_dynamic_shape(context: DiagnosisContext, node: TimelineNode) -> str | None:
    shapes = ((read.name, read.static.shape or ()) for read in context.get_reads(node) if read.static)
    return next((f"`{name}` has the shape {format_shape(shape)}" for name, shape in shapes if None in shape), None)


def _find_size_read(expressions: Iterable[ast.AST]) -> ast.expr | None:
    candidates = (expression for expression in expressions if isinstance(expression, ast.Attribute | ast.Call))
    return next(
        (
            expression
            for expression in candidates
            if getattr(expression, "attr", "") in ("shape", "size") or get_called_name(expression) == "len"
        ),
        None,
    )


def _reads_dynamic_dimension(context: DiagnosisContext, node: TimelineNode) -> bool:
    return (
        _find_size_read(context.get_code(node).find_nodes(ast.expr)) is not None
        and _describe_dynamic_shape(context, node) is not None
    )


def _find_size_read_in_generator(context: DiagnosisContext) -> Span | None:
    """Return the location of a size read in a generator that the root calls. Generators have no recorded events."""
    index = context.sources[context.statement.file]
    upstream = context.dependence.iter_upstream(context.node, MAX_GENERATOR_CALL_NODES)
    names = {chain[-1] for node in upstream for chain in node.statement.reads}
    for line, function in index.functions.items():
        descendants = [expression for definition in index.nodes[line] for expression in ast.walk(definition)]
        if function.name.rpartition(".")[2] in names and any(
            isinstance(expression, ast.Yield) for expression in descendants
        ):
            if read := _find_size_read(descendants):
                return Span(index.file, read.lineno)
    return None
