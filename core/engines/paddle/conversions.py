"""Records the source of each function after each of Paddle's passes."""

from __future__ import annotations

import ast
import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from paddle.jit import dy2static
from paddle.jit.dy2static import program_translator
from paddle.jit.dy2static.utils import ORIGIN_INFO

from ...base.span import Span
from ...recording.run import Emit, RunMetadata
from ...source.conversion import Conversion, LineMap, PassOutput
from ...source.function_lookup import NoSourceError, read_source
from ...source.hints import find_removed_hints
from .hooks import patch_attribute

PassSnapshot = tuple[str, str, LineMap]  # the name of a pass, its output, and the original line of each line
_BODY_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")
_LOOP_REPLACING_PASSES = ("BreakContinueTransformer", "ReturnTransformer")


def clear_caches() -> None:
    """Clear Paddle's caches of converted functions."""
    program_translator._FUNCTION_CACHE._converted_static_func_caches.clear()
    program_translator._FUNCTION_CACHE._code_to_ast_caches.clear()


class ConversionLog:
    """The output of each pass, for each function that Paddle converts during one run."""

    def __init__(self) -> None:
        self._functions: dict[Any, tuple[Any, list[PassSnapshot]]] = {}
        self._snapshots: list[PassSnapshot] = []

    @contextmanager
    def record_passes(self, emit: Emit, *, keep_sources: bool) -> Iterator[None]:
        """Observe conversion. Without `keep_sources`, only report the function on which a pass raises."""
        original_convert, original_apply = (
            program_translator.FunctionCache._convert,
            dy2static.DygraphToStaticAst._apply,
        )

        trees_by_location: dict[Span | None, dict[str, Any]] = defaultdict(dict)

        def convert_function(cache: Any, function: Any) -> Any:
            self._snapshots, unwrapped = [], inspect.unwrap(function)
            code = getattr(unwrapped, "__code__", None)
            self._functions.setdefault(code, (unwrapped, self._snapshots))
            # Paddle caches trees by text, so it would give a second function with that text the lines of the first.
            cache._code_to_ast_caches = trees_by_location[code and Span(code.co_filename, code.co_firstlineno)]
            tracer = sys.gettrace()
            sys.settrace(None)  # rewriting runs none of the model's code, and is slow under a tracer
            try:
                return original_convert(cache, function)
            except Exception:
                if code:
                    emit(RunMetadata(not_rewritten=Span(code.co_filename, code.co_firstlineno)))
                raise
            finally:
                sys.settrace(tracer)

        def apply_pass(converter: Any, transformer: type, node: Any, log_level: int) -> None:
            if keep_sources and not self._snapshots:
                self._take_snapshot("", converter.root)
            with _preserve_loop_origins(node) if transformer.__name__ in _LOOP_REPLACING_PASSES else nullcontext():
                original_apply(converter, transformer, node, log_level)
            if keep_sources:
                self._take_snapshot(transformer.__name__.removesuffix("Transformer"), converter.root)

        with patch_attribute(program_translator.FunctionCache, "_convert", convert_function):
            with patch_attribute(dy2static.DygraphToStaticAst, "_apply", apply_pass):
                yield

    def _take_snapshot(self, name: str, root: Any) -> None:
        source = dy2static.ast_to_source_code(root)
        is_unchanged = self._snapshots and self._snapshots[-1][1] == source
        self._snapshots.append(
            (name, source, self._snapshots[-1][2] if is_unchanged else _build_line_map(root, source))
        )

    def iter_conversions(self, is_model_file: Callable[[str], bool]) -> Iterator[Conversion]:
        """Yield the conversion of each recorded function that is defined in a model file."""
        for code, (function, snapshots) in self._functions.items():
            if not (snapshots and code and is_model_file(code.co_filename)):
                continue
            try:
                source, hints = read_source(function), find_removed_hints(function, include_class_bodies=True)
            except NoSourceError:
                continue
            (_, parsed, parsed_lines), *passes = snapshots
            stages = tuple(PassOutput(name, text) for name, text, _ in passes)
            maps = tuple(lines for _, _, lines in passes)
            name = function.__qualname__
            yield Conversion(name, source.file, source.line, source.text, parsed, parsed_lines, stages, maps, hints)


@contextmanager
def _preserve_loop_origins(root: Any) -> Iterator[None]:
    """Restore the origin of each `for` with a jump, which Paddle replaces with a `while` that has none."""
    origins = [getattr(loop, ORIGIN_INFO, None) for loop in _iter_loops(root)]
    yield
    if origins and len(loops := list(_iter_loops(root))) == len(origins):
        for loop, origin in zip(loops, origins):
            setattr(loop, ORIGIN_INFO, origin)


def _iter_loops(parent: Any) -> Iterator[Any]:
    for field in _BODY_FIELDS:
        for node in getattr(parent, field, ()):
            if type(node).__name__ in ("For", "While"):
                yield node
            yield from _iter_loops(node)


def _build_line_map(root: Any, source: str) -> LineMap:
    lines: list[int | None] = [None] * (source.count("\n") + 1)

    def map_statements(converted_parent: Any, reparsed_parent: Any) -> None:
        for field in _BODY_FIELDS:
            for node, reparsed_node in zip(getattr(converted_parent, field, ()), getattr(reparsed_parent, field, ())):
                parts = (node, getattr(node, "value", None), getattr(node, "test", None))
                origin = next(filter(None, (getattr(part, ORIGIN_INFO, None) for part in parts)), None)
                if origin and hasattr(reparsed_node, "lineno"):
                    lines[reparsed_node.lineno - 1] = origin.location.lineno
                map_statements(node, reparsed_node)

    try:
        map_statements(root, ast.parse(source))
    except SyntaxError:  # the output of a pass may be invalid until a later pass has run
        pass
    return tuple(lines)
