"""Source edits that replace a text range and preserve all other characters."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, count
from typing import NamedTuple, TypeVar

from ...isolation.edits import AttributeAssignment
from ...recording.events import ValueInfo
from ...source.statements import SourceIndex, Statement, get_attribute_chain

IS_EAGER = "paddle.in_dynamic_mode()"
NodeType = TypeVar("NodeType", bound=ast.AST)
_ATOMIC_EXPRESSIONS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.Constant, ast.List, ast.Dict)


class Splice(NamedTuple):
    """The replacement of the characters from offset `start` to offset `end` with `text`."""

    start: int
    end: int
    text: str
    is_placeholder: bool = False  # `text` has a value that dy2lab chose, and that the user must review


class Repair(NamedTuple):
    """The splices of one file that together may fix one fault."""

    file: str
    splices: tuple[Splice, ...]
    changes_draws: bool = False  # a random call uses a different generator afterwards, so eager results change
    attributes: tuple[AttributeAssignment, ...] = ()
    must_match: bool = False  # it is rejected if any fault remains, since it may have caused that fault
    # A variant that takes the path of conversion eagerly too. It must preserve the eager model in place of `splices`.
    static_splices: tuple[Splice, ...] = ()
    cache_names: tuple[str, ...] = ()  # attributes that the model need not update any more


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """Return `text` with `splices` applied. A splice that starts inside an earlier one is skipped."""
    pieces, position = [], 0
    for start, end, replacement, _ in sorted(
        set(splices), key=lambda splice: (splice.start, splice.start != splice.end, -splice.end)
    ):
        if start >= position:
            pieces += [text[position:start], replacement]
            position = end
    return "".join([*pieces, text[position:]])


def increase_indent(indent: str) -> str:
    """Return `indent` with one more level, as a tab if it contains one."""
    return indent + ("\t" if "\t" in indent else "    ")


class Code:
    """The statement that a rewrite edits, and the recorded values of the variables that it reads."""

    def __init__(self, index: SourceIndex, line: int, variable_values: dict[str, ValueInfo]) -> None:
        self.index, self.line, self._variable_values = index, line, variable_values
        self.statements = index.get_statement_nodes(line)

    @cached_property
    def _lines(self) -> list[str]:
        return self.index.text.split("\n")

    @cached_property
    def _line_offsets(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines)]

    @property
    def function_node(self) -> ast.stmt | None:
        """The `def` that contains the statement, or the statement itself if it is one."""
        statement = self.index.statements_by_line.get(self.line) or self.index.functions.get(self.line)
        definition = statement and statement.definition
        return definition and self.index.nodes[definition.line][0]

    def list_nested_statements(self, node: ast.stmt) -> list[Statement]:
        """Return the indexed statements in the lines of `node`, in order."""
        lines = range(node.lineno, (node.end_lineno or 0) + 1)
        return list(dict.fromkeys(filter(None, map(self.index.statements_by_line.get, lines))))

    def choose_name(self, name: str) -> str:
        """Return `name`, with a number appended if it occurs in the function."""
        text = self.get_text(self.function_node) if self.function_node else self.index.text
        candidates = (f"{name}_{number}" if number > 1 else name for number in count(1))
        return next(candidate for candidate in candidates if not re.search(rf"\b{candidate}\b", text))

    def is_entire_value(self, node: ast.expr) -> bool:
        """Return whether `node` is the whole value or condition of its statement, so that it needs no parentheses."""
        statements = self.index.nodes[self.index.statements_by_line[node.lineno].line]
        return any(node in (getattr(each, "value", None), getattr(each, "test", None)) for each in statements)

    def get_header_end(self, node: ast.If | ast.For | ast.While) -> int:
        """Return the line of the colon that ends the header of `node`."""
        lines = range(node.body[0].lineno - 1, node.lineno - 1, -1)
        return next((line for line in lines if self._lines[line - 1].strip()[:1] not in ("", "#")), node.lineno)

    def replace_with_mode_test(self, node: ast.stmt, static_statement: str) -> Splice:
        """Return a splice that keeps `node` for the eager model, and runs `static_statement` during conversion."""
        indent, body_indent = self.get_indent(node), self.get_body_indent(node)
        blocks = f"{body_indent}{self.get_text(node)}\n{indent}else:\n{body_indent}{static_statement}"
        return self.replace_node(node, f"if {IS_EAGER}:\n{blocks}")

    @property
    def is_elif(self) -> bool:
        """Whether the statement is an `elif` clause."""
        return self._lines[self.line - 1].lstrip().startswith("elif")

    @property
    def sets_stop_gradient(self) -> bool:
        """Whether the statement assigns to a `stop_gradient` attribute."""
        return "stop_gradient" in (
            node.attr for node in self.find_nodes(ast.Attribute) if isinstance(node.ctx, ast.Store)
        )

    def find_nodes(self, node_type: type[NodeType]) -> Iterator[NodeType]:
        """Yield the expression nodes of the statement that are instances of `node_type`."""
        return (node for node in self.index.get_expression_nodes(self.line) if isinstance(node, node_type))

    def get_value_info(self, node: ast.AST) -> ValueInfo | None:
        """Return the recorded value of `node`, if it is a name or an attribute chain that the statement reads."""
        return self._variable_values.get(".".join(get_attribute_chain(node) or ()))

    def get_assigned_value(self, name: str) -> ast.expr | None:
        """Return the expression that the statement assigns to `name`, also in a tuple assignment, or None."""
        for statement in (node for node in self.statements if isinstance(node, ast.Assign)):
            target, value = statement.targets[0], statement.value
            pairs = [(target, value)]
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                pairs = zip(target.elts, value.elts)
            for element, element_value in pairs:
                if self.get_text(element) == name:
                    return element_value
        return None

    def has_tensor(self, node: ast.AST) -> bool:
        """Return whether `node` contains a variable whose value is a tensor."""
        return any((value_info := self.get_value_info(child)) and value_info.is_tensor for child in ast.walk(node))

    def has_data(self, node: ast.AST) -> bool:
        """Return whether `node` contains a variable whose value is an eager tensor or a NumPy array."""
        return any(
            (value_info := self.get_value_info(child)) and value_info.kind in ("tensor", "array")
            for child in ast.walk(node)
        )

    def _get_offset(self, line: int, column: int) -> int:
        return self._line_offsets[line - 1] + len(
            self._lines[line - 1].encode()[:column].decode()
        )  # `column` is in bytes

    def get_text_range(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        """Return the start and end offsets of `node` in the file."""
        return self._get_offset(node.lineno, node.col_offset), self._get_offset(
            node.end_lineno or 0, node.end_col_offset or 0
        )

    def get_text(self, node: ast.expr | ast.stmt) -> str:
        """Return the source of `node`."""
        return self.index.text[slice(*self.get_text_range(node))]

    def format_operand(self, node: ast.expr) -> str:
        """Return the source of `node`, in parentheses unless it is atomic."""
        return self.get_text(node) if isinstance(node, _ATOMIC_EXPRESSIONS) else f"({self.get_text(node)})"

    def format_arguments(self, call: ast.Call) -> list[str]:
        """Return the source of each argument of `call`."""
        keywords = [
            f"{keyword.arg}={self.get_text(keyword.value)}" if keyword.arg else f"**{self.get_text(keyword.value)}"
            for keyword in call.keywords
        ]
        return [*map(self.get_text, call.args), *keywords]

    def replace_node(self, node: ast.expr | ast.stmt, text: str) -> Splice:
        """Return a splice that replaces `node` with `text`."""
        return Splice(*self.get_text_range(node), text)

    def get_indent(self, node: ast.stmt) -> str:
        """Return the indentation of the first line of `node`."""
        line = self._lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip())]

    def get_body_indent(self, node: ast.stmt) -> str:
        """Return the indentation of a block that is nested in a statement at the level of `node`."""
        body = getattr(node, "body", None)
        if body and body[0].lineno > node.lineno:
            return self.get_indent(body[0])
        return increase_indent(self.get_indent(node))

    def insert_before(self, node: ast.stmt, statement: str) -> Splice:
        """Return a splice that inserts `statement` on a line before `node`."""
        start = self._line_offsets[node.lineno - 1]
        return Splice(start, start, f"{self.get_indent(node)}{statement}\n")

    def get_line_end(self, line: int) -> int:
        """Return the offset of the newline that ends `line`."""
        return self._line_offsets[line] - 1

    def remove_node(self, node: ast.stmt) -> Splice:
        """Return a splice that removes the lines of `node`."""
        return Splice(self._line_offsets[node.lineno - 1], self._line_offsets[node.end_lineno or 0], "")

    def insert_after(self, node: ast.stmt, statement: str) -> Splice:
        """Return a splice that inserts `statement` on a line after `node`."""
        end = self.get_line_end(node.end_lineno or 0)
        return Splice(end, end, f"\n{self.get_indent(node)}{statement}")

    def replace_keyword(self, keyword: str, after: ast.stmt, text: str) -> Splice:
        """Return a splice that replaces the first `keyword` that starts a line after the statement `after`."""
        line_index = next(
            index
            for index in range(after.end_lineno or 0, len(self._lines))
            if self._lines[index].lstrip().startswith(keyword)
        )
        start = self._line_offsets[line_index] + self._lines[line_index].index(keyword)
        return Splice(start, start + len(keyword), text)


Rewrite = Callable[[Code], Iterator[Splice]]


def add_paddle_import(text: str, file: str) -> str:
    """Return `text` with `import paddle`, which the rewrites require, unless it or another cell binds that name."""
    body = ast.parse(text).body
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    if any((name.asname or name.name).split(".")[0] == "paddle" for node in imports for name in node.names):
        return text
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    is_bound = "paddle" in shell.user_ns if shell and shell.compile.format_code_name(file) else not imports
    if is_bound:
        return text
    first_line = min(node.lineno for node in (body[0], *getattr(body[0], "decorator_list", ())))
    lines = text.split("\n")
    lines.insert((imports[0].end_lineno or 0) if imports else first_line - 1, "import paddle")
    return "\n".join(lines)
