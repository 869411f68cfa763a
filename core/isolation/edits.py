"""Replaces the code of live functions with that of another source text: a patch, or a file saved since its import."""

from __future__ import annotations

import itertools
import linecache
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..base.errors import Dy2labError
from ..base.references import iter_closure_cells, iter_wrapped_objects, read_cell
from ..recording.observer import MISSING
from ..source.code_matching import describe_stale_code, find_equivalent_code, is_stale_code, list_code_objects
from ..source.statements import cache_source_text, read_source_text
from ..source.user_code import is_local_file
from .object_graph import ObjectGraph, Slot


class AttributeAssignment(NamedTuple):
    """An edited statement of `__init__`. The model is already constructed, so the statement is executed on its own."""

    owner: str  # the name of the class
    name: str
    statement: str


class SourceEdit(NamedTuple):
    """A replacement for the imported text of one of the model's files."""

    file: str
    before: str | None  # None if the imported text is unavailable; functions are then matched by their bytecode
    after: str
    attributes: tuple[AttributeAssignment, ...] = ()
    # New global variables. One with several values is an iterator that repeats them.
    values: tuple[tuple[str, tuple[Any, ...]], ...] = ()


def find_edits_since_import(functions: Sequence[FunctionType]) -> tuple[SourceEdit, ...]:
    """Return an edit for each file in which one of `functions` has moved. Raise if its bytecode has changed too."""
    for file in {function.__code__.co_filename for function in functions}:
        linecache.checkcache(file)
    edits: dict[str, SourceEdit] = {}
    for function in functions:
        if is_stale_code(code := function.__code__, function.__globals__):
            file, text = code.co_filename, read_source_text(code.co_filename)
            if find_equivalent_code(code, text) is None:
                raise Dy2labError(describe_stale_code(file, function.__qualname__))
            edits[file] = SourceEdit(file, None, text)
    return tuple(edits.values())


def relocate_code(code: CodeType, edits: Iterable[SourceEdit]) -> CodeType:
    """Return `code` with the line numbers that it has after `edits`."""
    texts = (edit.after for edit in edits if edit.file == code.co_filename)
    return next((find_equivalent_code(code, text) or code for text in texts), code)


@contextmanager
def apply_edits(edits: Sequence[SourceEdit], object_graph: ObjectGraph, api: ModuleType) -> Iterator[None]:
    """Apply `edits` to the functions and layers of `object_graph`. The functions are restored on exit."""
    with ExitStack() as stack:
        for file, before, after, attributes, values in edits:
            stack.enter_context(Slot(linecache.cache, file).override_value(MISSING))
            cache_source_text(file, after)
            variables = {
                name: itertools.cycle(items) if len(items) > 1 else next(iter(items)) for name, items in values
            }
            functions = object_graph.functions if is_local_file(file) else _list_installed_functions(file, object_graph)
            for function in (function for function in functions if function.__code__.co_filename == file):
                old_code = function.__code__
                if before is None:
                    new_code = find_equivalent_code(old_code, after)
                else:
                    new_code = _find_edited_code(old_code, before, after)
                    for name, value in {"paddle": api, **variables}.items():  # the patch imports `paddle`
                        if name not in function.__globals__:
                            stack.enter_context(Slot(function.__globals__, name).override_value(value))
                stack.enter_context(Slot(function, "__code__").override_value(new_code or old_code))
            for attribute in attributes:
                _reassign_attribute(attribute, object_graph, api)
        yield


def _list_installed_functions(file: str, object_graph: ObjectGraph) -> list[FunctionType]:
    """Return the functions that the module `file` defines. The object graph does not enter installed code."""
    modules = [module for module in list(sys.modules.values()) if isinstance(module, ModuleType)]
    namespaces = [vars(module) for module in modules if vars(module).get("__file__") == file]
    module_names = [namespace.get("__name__") for namespace in namespaces]
    pending = [value for namespace in namespaces for value in namespace.values()]
    pending += (function for _, function in object_graph.find_instances(FunctionType))
    visited: dict[int, Any] = {}
    while pending:
        if id(value := pending.pop()) in visited:
            continue
        visited[id(value)] = value
        if type(value) is FunctionType:
            pending += (read_cell(cell, None) for _, cell in iter_closure_cells(value))
            pending.append(vars(value).get("__wrapped__"))
        elif issubclass(type(value), type):
            pending += vars(value).values() if vars(value).get("__module__") in module_names else ()
        elif hasattr(type(value), "dygraph_function"):  # wrapped by `to_static`
            pending.append(value.dygraph_function)
        else:
            pending += (wrapped for _, wrapped in iter_wrapped_objects(value))
    return [value for value in visited.values() if type(value) is FunctionType]


def _reassign_attribute(attribute: AttributeAssignment, object_graph: ObjectGraph, api: ModuleType) -> None:
    for _, layer in list(object_graph.find_instances(api.nn.Layer)):
        if attribute.name in vars(layer) and attribute.owner in (cls.__name__ for cls in type(layer).__mro__):
            delattr(layer, attribute.name)
            exec(attribute.statement, {"paddle": api, "self": layer})


def _find_edited_code(code: CodeType, before: str, after: str) -> CodeType | None:
    """Return the code object in `after` with the name of `code` and its occurrence index in `before`, or None."""
    old_codes, new_codes = (
        [candidate for candidate in list_code_objects(text, code.co_filename) if candidate.co_name == code.co_name]
        for text in (before, after)
    )
    return next((new for old, new in zip(old_codes, new_codes) if old.co_firstlineno == code.co_firstlineno), None)
