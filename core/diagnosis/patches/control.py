"""Rewrites of branches and loops."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from .splice import Code, Rewrite, Splice, apply_splices


def find_loop_breaks(body: list[ast.stmt]) -> Iterator[ast.Break]:
    """Yield each `break` in `body` that belongs to the enclosing loop."""
    for node in body:
        if isinstance(node, ast.Break):
            yield node
        elif not isinstance(node, ast.For | ast.While | ast.FunctionDef):
            yield from find_loop_breaks([child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt)])


def replace_loop_else_with_flag(code: Code) -> Iterator[Splice]:
    """Replace a loop's `else` with a test of a flag that each `break` clears."""
    for loop in code.statements:
        if isinstance(loop, ast.For | ast.While) and loop.orelse:
            flag = "completed"
            while flag in code.index.text:
                flag += "_"
            yield code.insert_before(loop, f"{flag} = True")
            for jump in find_loop_breaks(loop.body):
                is_inline = not code.index.text[: code.get_text_range(jump)[0]].rstrip(" \t").endswith("\n")
                yield (
                    code.replace_node(jump, f"{flag} = False; break")
                    if is_inline
                    else code.insert_before(jump, f"{flag} = False")
                )
            yield code.replace_keyword("else", loop.body[-1], f"if {flag}")


def convert_match_to_if(code: Code) -> Iterator[Splice]:
    """Rewrite a `match` on literal values to `if` and `elif`."""
    for node in code.statements:
        if not isinstance(node, ast.Match):
            continue
        subject, indent, clauses = code.format_operand(node.subject), code.get_indent(node), []
        for case in node.cases:
            patterns = getattr(case.pattern, "patterns", [case.pattern])
            values = [pattern.value for pattern in patterns if isinstance(pattern, ast.MatchValue)]
            if case.guard or not (len(values) == len(patterns) or ast.unparse(case.pattern) == "_"):
                return
            test = " or ".join(f"{subject} == {code.get_text(value)}" for value in values)
            header = "else" if not values else f"{'elif' if clauses else 'if'} {test}"
            body = code.index.text[
                code.get_line_end(case.pattern.end_lineno or 0) : code.get_text_range(case.body[-1])[1]
            ]
            case_body_indent = code.get_indent(case.body[0])  # two levels below `match`
            if_body_indent = case_body_indent[: (len(case_body_indent) + len(indent)) // 2]
            clauses.append(f"{header}:" + body.replace(f"\n{case_body_indent}", f"\n{if_body_indent}"))
        yield code.replace_node(node, f"\n{indent}".join(clauses))


def convert_raise_to_assert(code: Code) -> Iterator[Splice]:
    """Rewrite `if c: raise Error(text)` to `assert not c, text` during conversion. Eagerly, `Error` is raised."""
    match code.statements:
        case [ast.If(test, [ast.Raise(error)], []) as branch] if not code.is_elif:
            is_negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
            condition = (
                code.get_text(test).removeprefix("not").strip() if is_negated else f"not {code.format_operand(test)}"
            )
            messages = [
                code.get_text(argument)
                for argument in getattr(error, "args", ())[:1]
                if isinstance(argument, ast.Constant)
            ]
            assertion = f"{code.get_body_indent(branch)}assert {', '.join([condition, *messages])}"
            start = code.get_text_range(branch)[0]
            yield Splice(start, start, f"if not paddle.in_dynamic_mode():\n{assertion}\n{code.get_indent(branch)}el")


def store_return_condition(code: Code) -> Iterator[Splice]:
    """Assign the condition of a nested `if` that returns to a variable, which is False before the enclosing `if`."""
    match code.statements, code.function_node:
        case [ast.If(test, body, orelse) as branch], ast.FunctionDef(body=statements) if not code.is_elif:
            outermost = next(node for node in statements if branch in ast.walk(node))
            if outermost is not branch and any(isinstance(node, ast.Return) for node in (*body, *orelse)):
                name, text = code.choose_name("condition"), code.get_text(test)
                yield code.insert_before(outermost, f"{name} = False")
                yield code.insert_before(branch, f"{name} = " + (f"({text})" if "\n" in text else text))
                yield code.replace_node(test, name)


def rename_rebound_variables(names_by_line: Mapping[int, str]) -> Rewrite:
    """Give each variable a new name from its assignment at that line on: `rows_2 = paddle.stack(rows)`."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        function = code.function_node
        for statement in function.body if isinstance(function, ast.FunctionDef) else ():
            if function and (name := names_by_line.get(statement.lineno)):
                new_name = code.choose_name(name)
                for node in (node for node in ast.walk(function) if isinstance(node, ast.Name) and node.id == name):
                    is_target = node.lineno >= statement.lineno and isinstance(node.ctx, ast.Store)
                    if is_target or node.lineno > (statement.end_lineno or 0):
                        yield code.replace_node(node, new_name)

    return generate_splices


def replace_concatenation_with_append(name: str) -> Rewrite:
    """Rewrite `items = ()` to `items = []`, and `items = items + (x,)` to `items.append(x)`."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        for statement in code.statements:
            match statement:
                case ast.Assign(_, ast.Tuple(items) as start):
                    yield code.replace_node(start, f"[{', '.join(map(code.get_text, items))}]")
                case ast.Assign(_, ast.BinOp(_, ast.Add(), ast.Tuple([item]) | ast.List([item]))) | ast.AugAssign(
                    _, ast.Add(), ast.Tuple([item]) | ast.List([item])
                ):
                    yield code.replace_node(statement, f"{name}.append({code.get_text(item)})")

    return generate_splices


def move_use_into_branches(name: str) -> Rewrite:
    """Move the statement after an `if` into each branch, if it is the only use of `name`, which each assigns last."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        if_statement = code.statements[0]
        blocks = (getattr(node, part, None) for node in code.index.iter_nodes() for part in ("body", "orelse"))
        following = next(
            block[block.index(if_statement) + 1 :]
            for block in blocks
            if isinstance(block, list) and if_statement in block
        )
        branches = _get_branches(if_statement)
        assignments = [Code(code.index, branch[-1].lineno, {}) if branch else None for branch in branches]
        values = [assignment and assignment.get_assigned_value(name) for assignment in assignments]
        if not following or hasattr(following[0], "body") or None in values:
            return
        function = code.index.statements_by_line[code.line].function
        function_nodes = code.index.nodes[function.line] if function else ()
        uses = [use for node in function_nodes for use in _find_name_uses(node, name)]
        if len(uses) != len(values) + len(_find_name_uses(following[0], name)):
            return
        start = code.get_text_range(following[0])[0]
        ranges = [
            [offset - start for offset in code.get_text_range(use)] for use in _find_name_uses(following[0], name)
        ]
        for branch, value in zip(branches, filter(None, values)):
            splices = (Splice(begin, end, code.format_operand(value)) for begin, end in ranges)
            yield code.replace_node(branch[-1], apply_splices(code.get_text(following[0]), splices))
        yield code.remove_node(following[0])

    return generate_splices


def _get_branches(if_statement: ast.stmt) -> list[list[ast.stmt]]:
    if not isinstance(if_statement, ast.If):
        return [[]]
    is_chain = len(if_statement.orelse) == 1 and isinstance(if_statement.orelse[0], ast.If)
    return [if_statement.body, *(_get_branches(if_statement.orelse[0]) if is_chain else [if_statement.orelse])]


def _find_name_uses(statement: ast.stmt, name: str) -> list[ast.Name]:
    return [node for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id == name]
