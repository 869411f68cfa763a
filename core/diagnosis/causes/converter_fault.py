"""Faults of the converter that involve no expression from `unsupported_syntax.py` and no jump statement."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from ...base.causes import Cause
from ...base.span import Span
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..isolated_runs import is_construct_faulty
from ..paddle_conventions import PaddleError
from ..patches import syntax
from .frozen_value import explain_unconvertible_draw

_BUILTIN_CONTAINERS = ("tuple", "list", "dict")
_UNDEFINED_NAME_ERRORS = ("NameError", "UnboundLocalError", "SyntaxError")
_LOCAL_CLASS_MESSAGE = "The converter removes the annotations of a class defined in a function, and so its fields."
_build_explanation = partial(Explanation, Cause.UNSUPPORTED_SYNTAX)


def explain_converter_fault(context: DiagnosisContext) -> Iterator[Explanation]:
    """Yield the candidates of the rules in this module."""
    rules = (
        _explain_caught_exception,
        _explain_rebuilt_container,
        _explain_decorator,
        _explain_missing_attribute,
        _explain_unconverted_condition,
        _explain_undefined_name,
        _explain_header_walrus,
        _explain_local_class,
    )
    return filter(None, (rule(context) for rule in rules))


def explain_transformation_error(context: DiagnosisContext) -> Explanation | None:
    """Explain a function on which a pass of the converter raised."""
    function, failure = context.run_comparison.unprobed.metadata.get("not_rewritten"), context.failure
    if not (failure and function):
        return None
    if not any(event.statement.file == function.file for event in context.run_comparison.eager.events):
        message = "The converter fails while it rewrites a library function that this line calls."
        return explain_unconvertible_draw(context) or _build_explanation(message, advice.EXCLUDE_FROM_CONVERSION)
    index = context.sources[function.file]
    for definition in index.nodes.get(index.find_definition_line(function.line), ()):
        if PaddleError.UNCONDITIONAL_RETURN.matches_failure(failure) and (line := _find_loop_return(definition)):
            message = "The converter rejects a `return` that is directly in a loop's body, under no condition."
            return _build_explanation(message, advice.TAKE_FIRST_ITEM, Span(function.file, line))
        if failure.error_type == "IndentationError" and (classes := _find_annotated_classes(definition)):
            location = Span(function.file, classes[0].lineno)
            return _build_explanation(_LOCAL_CLASS_MESSAGE, advice.DEFINE_CLASS_OUTSIDE, location)
        if failure.error_type == "IndentationError" and (line := _find_outdented_line(index.text, definition)):
            message = "This line is indented less than its `def`, so Paddle cannot parse the function's source alone."
            return _build_explanation(message, advice.INDENT_LINES, Span(function.file, line))
    return _build_explanation(
        "The converter fails while it rewrites this function, before any of it runs.", "", function
    )


def _find_loop_return(definition: ast.stmt) -> int | None:
    loops = (node for node in ast.walk(definition) if isinstance(node, ast.For | ast.While))
    children = (child for loop in loops for child in (*loop.body, *loop.orelse))
    return min((child.lineno for child in children if isinstance(child, ast.Return)), default=None)


def _find_outdented_line(text: str, definition: ast.stmt) -> int | None:
    lines = enumerate(text.split("\n")[definition.lineno : definition.end_lineno], definition.lineno + 1)
    return next((number for number, line in lines if line[: definition.col_offset].strip()), None)


def _explain_caught_exception(context: DiagnosisContext) -> Explanation | None:
    eager = context.node.eager
    if not (context.fails_at_root and eager and eager.raised and context.failure and context.failure.phase == "run"):
        return None
    message = (
        "Eagerly this line also raises, and the exception is caught. Once converted it runs outside its `try` block."
    )
    return _build_explanation(message, advice.TEST_INSTEAD_OF_CATCHING)


def _explain_rebuilt_container(context: DiagnosisContext) -> Explanation | None:
    entry = context.run_comparison.timeline.get_node_by_role(context.node.context.activation, "enter")
    read_names = {chain[0] for chain in context.statement.reads}
    arguments = [
        (pair.name, pair.eager, pair.static) for pair in (entry.pairs if entry else ()) if pair.name in read_names
    ]
    for name, eager_value, static_value in (*(read[:3] for read in context.reads), *arguments):
        if (
            eager_value
            and static_value
            and eager_value.kind == "container"
            and eager_value.type not in _BUILTIN_CONTAINERS
            and static_value.type in _BUILTIN_CONTAINERS
        ):
            calls = context.get_code().find_nodes(ast.Call)
            receivers = (
                call
                for call in calls
                if name in map(ast.unparse, (*call.args, *(keyword.value for keyword in call.keywords)))
            )
            return _build_explanation(
                f"`{name}` is a `{eager_value.type}` eagerly, but the converter has rebuilt it as a plain "
                f"{static_value.type}. {context.symptom}",
                advice.PASS_ITEMS.format(name=eager_value.type),
                is_circumstantial=not (context.failure and repr(static_value.type) in context.failure.reason),
                expression=next(receivers, None),  # converted alone, that call also receives a rebuilt container
            )
    return None


def _explain_decorator(context: DiagnosisContext) -> Explanation | None:
    failure, index = context.failure if context.fails_at_root else None, context.sources[context.statement.file]
    if failure is None:
        return None
    location = next(
        (frame for frame in failure.frames[-1:] if context.sources[frame.file].is_decorator(frame.line)), None
    )
    for definition in index.nodes.get(context.statement.line, ()) if failure.error_type == "NameError" else ():
        parts = (part for decorator in getattr(definition, "decorator_list", ()) for part in ast.walk(decorator))
        names = (part for part in parts if isinstance(part, ast.Name) and repr(part.id) in failure.reason)
        location = location or next((Span(index.file, name.lineno) for name in names), None)
    message = "The converter applies this decorator again, inside the converted function, and that fails."
    return location and _build_explanation(message, advice.INLINE_DECORATOR, location)


def _explain_missing_attribute(context: DiagnosisContext) -> Explanation | None:
    """Explain an attribute of a layer that does not exist, in a statement that only conversion evaluates."""
    failure = context.failure
    if not (failure and context.fails_at_root and failure.error_type == "AttributeError"):
        return None
    eager, function = context.node.eager, context.statement.function
    if (eager and not eager.raised) or not (function and function.writes):
        return None
    for attribute in context.get_code().find_nodes(ast.Attribute):
        is_own_attribute = ast.unparse(attribute.value) == function.writes[0][0] and not context.find_graph_values(
            attribute
        )
        if is_own_attribute and repr(attribute.attr) in failure.reason:
            reason = (
                "Paddle evaluates the condition of an early `return` again, outside the branch or `try` that guards it."
                if failure.is_in_generated_code
                else "Conversion runs every data-dependent branch, also one that the eager model does not take."
            )
            name = ast.unparse(attribute)
            return _build_explanation(f"`{name}` does not exist. {reason}", advice.DEFINE_ATTRIBUTE.format(name=name))
    return None


def _explain_unconverted_condition(context: DiagnosisContext) -> Explanation | None:
    if not (context.fails_at_root and "bool" in context.get_data_requests(context.node)):
        return None
    return _build_explanation(
        "Python converts a graph value to `bool` here, in code that the converter does not rewrite (a lambda, a "
        "generator, a closure, or a function that `map` or `reduce` calls).",
        advice.SELECT_WITH_WHERE,
        repairs=[context.build_repair(syntax.replace_conditional_with_where)],
        is_circumstantial=True,
    )


def _explain_undefined_name(context: DiagnosisContext) -> Explanation | None:
    undefined_names = (
        read.name for read in context.reads if read.is_mismatch and read.static and read.static.kind == "undefined"
    )
    name = next(undefined_names, None)
    raises_name_error = context.failure and context.failure.error_type in _UNDEFINED_NAME_ERRORS
    if not (name or (context.fails_at_root and raises_name_error and context.node.eager)):
        return None
    writers = [origin.node for origin in context.dependence.get_writers(context.node, name)] if name else []
    walrus_node = next((node for node in writers if any(context.get_code(node).find_nodes(ast.NamedExpr))), None)
    fix = advice.ASSIGN_BEFORE_HEADER.format(name=name) if name else ""
    return _build_explanation(
        f"{f'`{name}`' if name else 'A name'} is defined eagerly, but undefined here once converted. The converter "
        "moves branches, loop bodies and operands into separate functions, where the name is not bound.",
        advice.ASSIGN_SEPARATELY if walrus_node else fix,
        walrus_node and walrus_node.statement.span,
        [context.build_repair((syntax.hoist_walrus, [walrus_node]))] if walrus_node else [],
    )


def _explain_header_walrus(context: DiagnosisContext) -> Explanation | None:
    """Explain a `:=` in a header. Its value is not recorded, so the root can be the first statement that reads it."""
    for header in (context.node, *(origin.node for origin in context.dependence.get_inputs(context.node))):
        if header.event.role == "header" and (walrus := next(context.get_code(header).find_nodes(ast.NamedExpr), None)):
            return _build_explanation(
                f"{context.quote_source(walrus, header)} binds its name inside a generated function, and only there.",
                advice.ASSIGN_SEPARATELY,
                header.statement.span,
                [context.build_repair((syntax.hoist_walrus, [header]))],
                evidence="syntax",
                confirm=partial(is_construct_faulty, context, header),
                is_circumstantial=True,
            )
    return None


def _explain_local_class(context: DiagnosisContext) -> Explanation | None:
    function, failure = context.statement.function, context.failure if context.fails_at_root else None
    if not (function and failure and failure.error_type in ("TypeError", "AttributeError")):
        return None
    definitions = context.sources[function.file].nodes.get(function.line, [])
    class_names = [node.name for definition in definitions for node in _find_annotated_classes(definition)]
    if not any(read.name in class_names for read in context.reads):
        return None
    return _build_explanation(_LOCAL_CLASS_MESSAGE, advice.DEFINE_CLASS_OUTSIDE)


def _find_annotated_classes(definition: ast.stmt) -> list[ast.ClassDef]:
    classes = (node for node in ast.walk(definition) if isinstance(node, ast.ClassDef))
    return [node for node in classes if any(isinstance(member, ast.AnnAssign) for member in node.body)]
