"""Indexes the statements of a source file by line, with the variables that each reads and writes."""

from __future__ import annotations

import ast
import io
import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from ..base.span import Span

AttributeChain = tuple[str, ...]  # `self.head.scale` is ("self", "head", "scale")
Definition = ast.FunctionDef | ast.AsyncFunctionDef

_STATEMENT_KINDS = {
    ast.If: "if",
    ast.For: "for",
    ast.While: "while",
    ast.With: "with",
    ast.Match: "match",
    ast.Return: "return",
}
_JUMP_TYPES = (ast.Break, ast.Continue, ast.Return)
# Converters rewrite or drop these, so the two sides cannot be aligned on them.
_UNTRACED_TYPES = (ast.Break, ast.Continue, ast.Pass, ast.Global, ast.Nonlocal, ast.Import, ast.ImportFrom)


@dataclass(eq=False, slots=True)
class Statement:
    """A simple statement, the header of a compound one, or a `def`. Statements that share a line count as one."""

    file: str
    line: int
    kind: str  # "simple", "return", "def", or the keyword of a header
    function: Statement | None = None  # the enclosing `def`
    last_line: int = 0  # for a header, of the header alone
    name: str = ""  # of a `def`, qualified
    reads: tuple[AttributeChain, ...] = ()
    writes: tuple[AttributeChain, ...] = ()  # for a `def`, its parameters
    mutations: tuple[
        AttributeChain, ...
    ] = ()  # changed in place according to the syntax: `x[0] = 1`, `x.add_(y)`, `out=x`
    branches: tuple[tuple[int, int], ...] = ()  # (header line, body index) of each enclosing body, outermost first
    loops: tuple[Statement, ...] = ()  # the enclosing loops, outermost first
    guards_jump: bool = False  # a header whose bodies contain a `break`, `continue` or `return`
    variables: set[str] = field(default_factory=set)  # the local names of a `def`

    @property
    def span(self) -> Span:
        """The source location of the first line."""
        return Span(self.file, self.line)

    @property
    def is_header(self) -> bool:
        """Whether this is the header of a compound statement."""
        return self.kind not in ("simple", "return", "def")

    @property
    def is_loop(self) -> bool:
        """Whether this is the header of a `for` or `while` loop."""
        return self.kind in ("for", "while")

    @property
    def definition(self) -> Statement | None:
        """The statement itself if it is a `def`; otherwise the enclosing `def`."""
        return self if self.kind == "def" else self.function

    @property
    def is_in_constructor(self) -> bool:
        """Whether the enclosing function is an `__init__`."""
        return self.function is not None and self.function.name.endswith("__init__")

    def is_nested_in(self, header: Statement) -> bool:
        """Return whether the statement is inside a body of `header`."""
        return self.file == header.file and any(line == header.line for line, _ in self.branches)

    def contains_span(self, span: Span) -> bool:
        """Return whether `span` is one of the statement's lines."""
        return span.file == self.file and self.line <= span.line <= self.last_line

    def __repr__(self) -> str:
        return f"<{self.kind} at line {self.line}>"


class SourceIndex:
    """The statements inside the functions of one file or notebook cell."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text
        self.statements_by_line: dict[int, Statement] = {}
        self.functions: dict[int, Statement] = {}  # by the line of each `def`
        self.nodes: dict[int, list[ast.stmt]] = {}  # by the first line of each statement and `def`
        try:
            body = ast.parse(text).body
        except (SyntaxError, ValueError):
            body = []
        self._visit_body(body, Statement(file, 0, "simple"), "")
        self._module_body, self._lambdas = body, dict[ast.Lambda, Statement]()

    def find_lambda_body(self, line: int, first_parameter: str) -> Statement | None:
        """Return the body of a lambda at `line` as a `return` statement, or None.

        A converter preserves only the line of the enclosing statement, so `first_parameter` identifies the lambda.
        """
        enclosing = self.statements_by_line.get(line)
        first_line, last_line = (enclosing.line, enclosing.last_line) if enclosing else (line, line)
        candidates = (node for node in self._lambda_nodes if first_line <= node.lineno <= last_line and node.args.args)
        node = next((node for node in candidates if node.args.args[0].arg == first_parameter), None)
        if node and node not in self._lambdas:
            names = list(_iter_scope_names(node))
            function = Statement(self.file, node.lineno, "def", enclosing and enclosing.function, name="<lambda>")
            function.writes, function.variables = tuple((name,) for name in names), set(names)
            body = Statement(self.file, node.lineno, "return", function, node.end_lineno or node.lineno)
            body.reads = _merge_chains(find_accesses([node.body])[0])
            self._lambdas[node] = body
        return node and self._lambdas[node]

    @cached_property
    def _lambda_nodes(self) -> list[ast.Lambda]:
        return [node for node in self.iter_nodes() if isinstance(node, ast.Lambda)]

    def get_statement_nodes(self, line: int) -> list[ast.stmt]:
        """Return the statements that start at `line`. If there is none, return a `return` for each lambda there."""
        return self.nodes.get(line) or [
            ast.copy_location(ast.Return(node.body), node.body) for node in self._lambda_nodes if node.lineno == line
        ]

    def get_expression_nodes(self, line: int) -> list[ast.AST]:
        """Return every node that the statement at `line` evaluates itself, which excludes the bodies of a header."""
        return [
            inner
            for node in self.get_statement_nodes(line)
            for part in get_evaluated_parts(node)
            for inner in ast.walk(part)
        ]

    def iter_nodes(self) -> Iterator[ast.AST]:
        """Yield every syntax node of the file."""
        return (node for statement in self._module_body for node in ast.walk(statement))

    def find_definition_line(self, line: int) -> int:
        """Return the line of the `def` if a decorator starts at `line`; otherwise return `line`."""
        return min(start for start in self.functions if start > line) if self.is_decorator(line) else line

    def is_decorator(self, line: int) -> bool:
        """Return whether a decorator of a function starts at `line`."""
        definitions = (node for start in self.functions for node in self.nodes[start] if isinstance(node, Definition))
        return any(decorator.lineno == line for node in definitions for decorator in node.decorator_list)

    def get_source_text(self, node: ast.AST) -> str:
        """Return the source text of `node` on one line."""
        return " ".join((ast.get_source_segment(self.text, node) or ast.unparse(node)).split())

    def _visit_body(self, body: list[ast.stmt], enclosing: Statement, prefix: str) -> None:
        for node in body:
            if isinstance(node, Definition):
                self._visit_function(node, enclosing, prefix)
            elif isinstance(node, ast.ClassDef):
                self._visit_body(node.body, Statement(self.file, 0, "simple"), f"{prefix}{node.name}.")
            elif enclosing.function is None or _is_try(node):
                for inner in get_bodies(node):
                    self._visit_body(inner, enclosing, prefix)
            elif not _is_untraced(node):
                self._visit_statement(node, enclosing, prefix)

    def _visit_function(self, node: Definition, enclosing: Statement, prefix: str) -> None:
        parameters = [argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)]
        function = Statement(self.file, node.lineno, "def", enclosing.function, name=prefix + node.name)
        function.writes, function.variables = tuple((name,) for name in parameters), set(parameters)
        self.functions[node.lineno] = function
        self.nodes.setdefault(node.lineno, []).append(node)
        self._visit_body(node.body, Statement(self.file, 0, "simple", function), f"{function.name}.<locals>.")
        for statement in node.body:
            if isinstance(statement, ast.Global | ast.Nonlocal):
                function.variables -= set(statement.names)

    def _visit_statement(self, node: ast.stmt, enclosing: Statement, prefix: str) -> None:
        parts, bodies = get_evaluated_parts(node), get_bodies(node)
        has_jump = bool(bodies) and any(isinstance(inner, _JUMP_TYPES) for inner in ast.walk(node))
        is_inline = _is_inline(node)
        kind = "simple" if is_inline and not has_jump else _STATEMENT_KINDS.get(type(node), "simple")
        statement = self.statements_by_line.get(node.lineno) or replace(
            enclosing, line=node.lineno, guards_jump=has_jump
        )
        statement.kind = kind
        reads, writes, mutations = find_accesses(parts)
        statement.reads = _merge_chains(statement.reads, reads)
        statement.writes = _merge_chains(statement.writes, writes)
        statement.mutations = _merge_chains(statement.mutations, mutations)
        if enclosing.function:
            enclosing.function.variables.update(chain[0] for chain in writes if len(chain) == 1)
        self.nodes.setdefault(statement.line, []).append(node)
        last_line = max((getattr(part, "end_lineno", None) or node.lineno for part in parts), default=node.lineno)
        statement.last_line = max(statement.last_line, last_line)
        self.statements_by_line.update(dict.fromkeys(range(node.lineno, last_line + 1), statement))
        for branch, body in enumerate(() if is_inline else bodies):
            loops = (*enclosing.loops, statement) if statement.is_loop and branch == 0 else enclosing.loops
            self._visit_body(
                body, replace(enclosing, branches=(*enclosing.branches, (node.lineno, branch)), loops=loops), prefix
            )


def read_source_text(file: str) -> str:
    """Return the text of a source file or a notebook cell, from `linecache`."""
    return "".join(linecache.getlines(file))


def cache_source_text(file: str, text: str) -> None:
    """Make `inspect`, and so each converter, read `text` for `file`, regardless of the content on disk."""
    linecache.cache[file] = len(text), None, io.StringIO(text).readlines(), file


_index_source = lru_cache(maxsize=256)(SourceIndex)


class SourceIndexes(dict[str, SourceIndex]):
    """Maps a file name to the index of its text at the first lookup."""

    def __missing__(self, file: str) -> SourceIndex:
        return self.setdefault(file, _index_source(file, read_source_text(file)))


def get_attribute_chain(node: ast.AST) -> AttributeChain | None:
    """Return the names in an expression such as `a.b.c`, or None for any other expression."""
    if isinstance(node, ast.Name):
        return (node.id,)
    if isinstance(node, ast.Attribute) and (owner := get_attribute_chain(node.value)):
        return (*owner, node.attr)
    return None


def get_called_name(node: ast.AST) -> str:
    """Return the source text of the function that `node` calls, or "" if `node` is not a call."""
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def is_inplace_method(name: str) -> bool:
    """Return whether the tensor method `name` changes its receiver, as `add_` does."""
    return name == "set_value" or (name.endswith("_") and not name.startswith("_"))


def _find_base_chain(node: ast.AST) -> AttributeChain | None:
    """Return the variable `x` of an expression such as `x[0].y` or `x.add_(1).exp_()`."""
    while (chain := get_attribute_chain(node)) is None:
        if isinstance(node, ast.Subscript | ast.Attribute):
            node = node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            node = node.func.value
        else:
            return None
    return chain


def find_accesses(parts: list[ast.AST]) -> tuple[list[AttributeChain], list[AttributeChain], list[AttributeChain]]:
    """Return the variables that `parts` read, those that they assign, and those that they change in place."""
    reads: list[AttributeChain] = []
    writes: list[AttributeChain] = []
    mutations: list[AttributeChain | None] = []

    def visit_node(node: ast.AST, shadowed_names: frozenset[str]) -> None:
        is_store = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if chain := get_attribute_chain(node):
            if chain[0] not in shadowed_names:
                (writes if is_store else reads).append(chain)
            return
        if is_store and isinstance(node, ast.Subscript | ast.Attribute):
            mutations.append(_find_base_chain(node))
        elif isinstance(node, ast.AugAssign) and (chain := get_attribute_chain(node.target)):
            reads.append(chain)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and is_inplace_method(node.func.attr):
            mutations.append(_find_base_chain(node.func.value))
        elif isinstance(node, ast.AnnAssign):
            for part in (node.target, node.value):
                visit_node(part or node.target, shadowed_names)
            return
        elif isinstance(node, ast.keyword) and node.arg == "out":  # it does not advance `inplace_version`
            mutations.append(get_attribute_chain(node.value))
        shadowed_names |= set(_iter_scope_names(node))
        for child in ast.iter_child_nodes(node):
            visit_node(child, shadowed_names)

    for part in parts:
        visit_node(part, frozenset())
    return reads, writes, [chain for chain in mutations if chain]


def _iter_scope_names(node: ast.AST) -> Iterator[str]:
    """Yield the names that a lambda or a comprehension binds in its own scope."""
    if isinstance(node, ast.Lambda):
        yield from (argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg))
    for generator in getattr(node, "generators", ()):
        yield from (name.id for name in ast.walk(generator.target) if isinstance(name, ast.Name))


def get_bodies(node: ast.stmt) -> list[list[ast.stmt]]:
    """Return the non-empty bodies of a compound statement, including those of its cases and handlers."""
    clauses = [*getattr(node, "cases", ()), *getattr(node, "handlers", ())]
    bodies = [getattr(node, name, None) for name in ("body", "orelse", "finalbody")]
    return [body for body in bodies + [clause.body for clause in clauses] if body]


def get_header_parts(node: ast.stmt) -> list[ast.AST]:
    """Return the expressions in the header of a compound statement."""
    parts = [getattr(node, name) for name in ("test", "target", "iter", "subject") if hasattr(node, name)]
    for item in getattr(node, "items", ()):
        parts += filter(None, (item.context_expr, item.optional_vars))
    return parts


def _is_inline(node: ast.stmt) -> bool:
    """Return whether a body is on the line of its header, as in `if done: y = x`. Line events cannot separate them."""
    header_ends = [getattr(part, "end_lineno", 0) for part in get_header_parts(node)]
    return any(body[0].lineno in header_ends for body in get_bodies(node))


def get_evaluated_parts(node: ast.stmt) -> list[ast.AST]:
    """Return what the statement evaluates itself: a header's expressions, or else the whole statement."""
    return get_header_parts(node) if get_bodies(node) and not _is_inline(node) else [node]


def _is_try(node: ast.stmt) -> bool:
    return hasattr(node, "handlers")


def _is_untraced(node: ast.stmt) -> bool:
    if isinstance(node, ast.Return | ast.AnnAssign):
        return node.value is None
    return isinstance(node, _UNTRACED_TYPES) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _merge_chains(*groups: Iterable[AttributeChain]) -> tuple[AttributeChain, ...]:
    return tuple(dict.fromkeys(chain for group in groups for chain in group))
