"""A repair for a layer's number that the training loop changes: it moves to a buffer, which a program reads.

A property with the old name writes the buffer in place, so `model.temperature = 2.0` keeps working.
"""

from __future__ import annotations

import ast

from ...isolation.edits import AttributeAssignment
from ...isolation.guards import GuardChange
from ...recording.run import Run
from ...source.statements import SourceIndexes
from .splice import Code, Repair, Splice
from .state import choose_buffer_name


def build_buffer_repair(sources: SourceIndexes, change: GuardChange, eager: Run) -> Repair | None:
    """Return the repair for `change`, if the statements of `eager` read it as `self.name` in one class."""
    layer, name = change.guard.owner, change.guard.key
    statements = {
        event.statement
        for event in eager.events
        for read in event.reads
        if (read.locations[-1].scope, read.locations[-1].name) == ("layer", name)
    }
    files, class_names = {statement.file for statement in statements}, [cls.__name__ for cls in type(layer).__mro__]
    if len(files) != 1:
        return None
    index, lines = sources[files.pop()], [statement.line for statement in statements]
    definitions = (node for node in index.iter_nodes() if isinstance(node, ast.ClassDef) and node.name in class_names)
    definition = next((node for node in definitions if node.lineno < min(lines) <= max(lines) <= _get_end(node)), None)
    if definition is None or any(name in vars(cls) for cls in type(layer).__mro__):
        return None
    buffer_name = choose_buffer_name(index, name)
    codes = [Code(index, line, {}) for line in lines]
    splices = [
        code.replace_node(node, f"self.{buffer_name}")
        for code in codes
        for node in code.find_nodes(ast.Attribute)
        if code.get_text(node) == f"self.{name}"
    ]
    dtype = "int64" if type(change.old_value) is type(change.new_value) is int else "float32"
    splices.append(_add_property(codes[0], definition, name, buffer_name, dtype))
    tensor = f'paddle.full([], {change.new_value!r}, "{dtype}")'
    assignment = f'self.register_buffer("{buffer_name}", {tensor}, persistable=False)'
    return Repair(index.file, tuple(splices), attributes=(AttributeAssignment(definition.name, name, assignment),))


def _get_end(definition: ast.ClassDef) -> int:
    return definition.end_lineno or definition.lineno


def _add_property(code: Code, definition: ast.ClassDef, name: str, buffer_name: str, dtype: str) -> Splice:
    """Return the splice that appends the property to the class. Its first assignment registers the buffer."""
    indent = code.get_body_indent(definition)
    level = indent.removeprefix(code.get_indent(definition))
    lines = (
        "@property",
        f"def {name}(self):",
        f"{level}return self.{buffer_name}.item()",
        "",
        f"@{name}.setter",
        f"def {name}(self, value):",
        f'{level}tensor = paddle.full([], value, "{dtype}")',
        f'{level}if hasattr(self, "{buffer_name}"):',
        f"{level * 2}paddle.assign(tensor, self.{buffer_name})",
        f"{level}else:",
        f'{level * 2}self.register_buffer("{buffer_name}", tensor, persistable=False)',
    )
    end = code.get_line_end(_get_end(definition))
    return Splice(end, end, "\n" + "".join(f"\n{indent}{line}" if line else "\n" for line in lines))
