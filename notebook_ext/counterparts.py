"""Relates the lines of a function to the code that each conversion pass generated from them.

A converter's line map names only the first line of a statement, and omits what replaces a jump or its loop.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from ..core.source.code_matching import compile_source
from ..core.source.conversion import Conversion, LineMap

Counterparts = list[set[int]]  # for each line of a listing, the lines of the user's file that it implements
_DEFINITION = re.compile(r"def (\w+)\(")


def list_counterparts(conversion: Conversion) -> Iterator[list[list[int]]]:
    """Yield the counterparts of the parsed source, and then those of the output of each pass."""
    owner_lines = _find_owner_lines(conversion)
    previous_lines, previous_counterparts = [], []
    listings = zip((stage.source for stage in conversion.passes), conversion.pass_lines)
    for source, origins in ((conversion.parsed, conversion.parsed_lines), *listings):
        lines = [line.strip() for line in source.split("\n")]
        counterparts = _inherit_counterparts(previous_lines, previous_counterparts, lines, origins)
        _assign_function_uses(lines, counterparts)
        yield _add_owned_lines(counterparts, owner_lines)
        previous_lines, previous_counterparts = lines, counterparts


def _inherit_counterparts(
    previous_lines: list[str], previous_counterparts: Counterparts, lines: list[str], origins: LineMap
) -> Counterparts:
    """Return each line's origin. A generated line has the counterparts of the lines that it replaces."""
    counterparts = [{origin} if origin else set() for origin in (*origins, *[None] * len(lines))[: len(lines)]]
    mapped_lines = set(origins)
    opcodes = (
        [("equal", 0, len(lines), 0, len(lines))]  # the pass only rewrote expressions
        if len(lines) == len(previous_lines)
        else SequenceMatcher(None, previous_lines, lines, autojunk=False).get_opcodes()
    )
    for tag, previous_start, previous_stop, start, stop in opcodes:
        replaced = previous_counterparts[previous_start:previous_stop]
        unmapped_lines = set().union(*replaced) - mapped_lines
        for index in range(start, stop):
            if not counterparts[index] and lines[index]:
                counterparts[index] = replaced[index - start] if tag == "equal" else unmapped_lines
    return counterparts


def _assign_function_uses(lines: list[str], counterparts: Counterparts) -> None:
    """Give a generated line that passes on a generated function, such as a loop's body, that function's lines."""
    functions = {
        match[1]: counterparts[index]
        for index, line in enumerate(lines)
        if index and (match := _DEFINITION.match(line))
    }
    for index, line in enumerate(lines):
        if not counterparts[index]:
            counterparts[index] = set().union(*(functions.get(name, ()) for name in re.findall(r"\w+", line)))


def _find_owner_lines(conversion: Conversion) -> dict[int, int]:
    """Map each line of code to the first line of its statement, and a first line to that of the enclosing one."""
    is_indented = conversion.original[:1].isspace()
    try:
        module = compile_source("if 1:\n" * is_indented + conversion.original, flags=ast.PyCF_ONLY_AST)
    except (SyntaxError, ValueError):  # the lines of a lambda
        return {}
    offset, owner_lines = conversion.line - 1 - is_indented, {}
    for node in ast.walk(module.body[0].body[0] if is_indented else module):  # outer statements come first
        if isinstance(node, ast.stmt | ast.excepthandler):
            later_lines = range(node.lineno + 1 + offset, (node.end_lineno or 0) + 1 + offset)
            owner_lines |= dict.fromkeys(later_lines, node.lineno + offset)
    texts = dict(enumerate(conversion.original.split("\n"), conversion.line))
    return {line: owner for line, owner in owner_lines.items() if texts.get(line, "").strip()[:1] not in ("", "#")}


def _add_owned_lines(counterparts: Counterparts, owner_lines: dict[int, int]) -> list[list[int]]:
    """Add each line that became no code of its own, such as an `else:`, wherever its statement is."""
    present_lines, owned_lines = set().union(*counterparts), {}
    for line in owner_lines.keys() - present_lines:
        owner = line
        while owner in owner_lines and owner not in present_lines:
            owner = owner_lines[owner]
        owned_lines.setdefault(owner, []).append(line)
    return [sorted(lines.union(*(owned_lines.get(line, ()) for line in lines))) for lines in counterparts]
