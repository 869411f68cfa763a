"""Rewrites of a `break` on a tensor condition in a loop that Python runs during conversion."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .control import find_loop_breaks
from .lists import find_consumers, list_appended_names
from .splice import IS_EAGER, Code, Splice, increase_indent

Loop = ast.For | ast.While


def convert_to_tensor_loop(code: Code) -> Iterator[Splice]:
    """Rewrite `range(n)` to `range(paddle.to_tensor(n))`, and `while c` likewise, during conversion."""
    match code.statements:
        case [ast.For(iter=ast.Call(ast.Name("range"), [bound] | [_, bound, *_]))] | [ast.While(test=bound)]:
            text = code.format_operand(bound)
            yield from _rename_unused_target(code)
            yield code.replace_node(bound, f"{text} if {IS_EAGER} else paddle.to_tensor({code.get_text(bound)})")


def skip_iterations_after_break(code: Code) -> Iterator[Splice]:
    """Replace each `break` of a `for` loop with a flag, and put the rest of the loop under `if not flag`."""
    loop = code.statements[0]
    if not isinstance(loop, ast.For) or not _has_only_breaks(loop) or list_appended_names(loop):
        return
    strings = (node for node in ast.walk(loop) if isinstance(node, ast.Constant | ast.JoinedStr))
    if any(node.end_lineno != node.lineno for node in strings):  # indentation would change the string
        return
    if _find_stored_names(loop.target) & _find_live_names(code, loop):
        return
    exits = [statement for statement in loop.body if any(find_loop_breaks([statement]))]
    if not all(map(_breaks_last, exits)):
        return
    flag, indent = code.choose_name("is_done"), code.get_body_indent(loop)
    step = increase_indent(indent).removeprefix(indent)
    guard_lines = {code.get_header_end(loop), *(exit.end_lineno or 0 for exit in exits if exit is not loop.body[-1])}
    yield code.insert_before(loop, f"{flag} = False")
    yield from _rename_unused_target(code)
    for line in range(code.get_header_end(loop), loop.end_lineno or 0):
        start = code.get_line_end(line) + 1
        guard = f"{indent}if not {flag}:\n" if line in guard_lines else ""
        yield Splice(start, start, guard + (step if start < code.get_line_end(line + 1) else ""))
    yield from (code.replace_node(jump, f"{flag} = True") for jump in find_loop_breaks(loop.body))
    end = code.get_line_end(loop.end_lineno or 0)
    yield Splice(end, end, f"\n{indent}if {IS_EAGER} and {flag}:\n{indent}{step}break")


def discard_iterations_after_break(code: Code) -> Iterator[Splice]:
    """Run every iteration once converted, and keep the variables and the list items from before the `break`."""
    loop = code.statements[0]
    if (
        not isinstance(loop, Loop)
        or not _has_only_breaks(loop)
        or isinstance(getattr(loop, "test", None), ast.Constant)
    ):
        return
    match [statement for statement in loop.body if any(find_loop_breaks([statement]))]:
        case [ast.If(condition, [ast.Break()], []) as branch]:
            pass
        case _:
            return
    live_names = _find_live_names(code, loop)
    stores = (node for node in ast.walk(loop) if isinstance(getattr(node, "ctx", None), ast.Store))
    mutated_names = {chain[0] for statement in code.list_nested_statements(loop) for chain in statement.mutations}
    if mutated_names & live_names or any(isinstance(node, ast.Attribute) for node in stores):
        return  # a later iteration would overwrite the result
    flag, results, later_splices = code.choose_name("is_done"), {}, []
    list_names = set(list_appended_names(loop))
    for name in sorted(list_names & live_names):
        if not (consumers := find_consumers(code, name, loop)):
            return
        joins, last_items = consumers
        for index, (call, is_stack, axis) in enumerate(joins):
            size = code.choose_name(f"{name}_size{f'_{index}' if index else ''}")
            results[size] = f"len({name})" if is_stack else f"sum([item.shape[{axis}] for item in {name}])"
            later_splices.append(
                code.replace_node(call, f"paddle.slice({code.get_text(call)}, [{axis}], [0], [{size}])")
            )
        for node in last_items:
            results[last_item := code.choose_name(f"last_of_{name}")] = f"{name}[-1]"
            later_splices.append(code.replace_node(node, last_item))
    copies = {
        code.choose_name(f"final_{name}"): name for name in sorted(_find_stored_names(loop) & live_names - list_names)
    }
    step = increase_indent(indent := code.get_indent(branch)).removeprefix(indent)

    def format_block(header: str, assignments: dict[str, str], block_indent: str) -> str:
        lines = (f"\n{block_indent}{step}{name} = {value}" for name, value in assignments.items())
        return header + "".join(lines)

    test = code.get_text(condition)
    test = f"({test})" if "\n" in test else test
    update = format_block(f"if not {flag}:", results | copies | {flag: test}, indent)
    yield code.insert_before(loop, f"{flag} = False")
    yield from _rename_unused_target(code)
    yield code.replace_node(branch, f"{update}\n{indent}if {IS_EAGER} and {flag}:\n{indent}{step}break")
    restores = {name: copy for copy, name in copies.items()}
    outer_indent = code.get_indent(loop)
    blocks = [
        format_block(header, assignments, outer_indent)
        for header, assignments in ((f"if {flag}:", restores), ("else:" if restores else f"if not {flag}:", results))
        if assignments
    ]
    if blocks:
        yield code.insert_after(loop, f"\n{outer_indent}".join(blocks))
    yield from later_splices


def _rename_unused_target(code: Code) -> Iterator[Splice]:
    """Rename the `_` of `for _ in range(n)` if the body assigns it too. The converter counts in that variable."""
    match code.statements:
        case [ast.For(ast.Name(name) as target, body=body) as loop]:
            reads = (statement.reads for statement in code.list_nested_statements(code.function_node or loop))
            is_read = any(chain[0] == name for chains in reads for chain in chains)
            if not is_read and any(name in _find_stored_names(statement) for statement in body):
                yield code.replace_node(target, code.choose_name("_iteration"))


def _has_only_breaks(loop: Loop) -> bool:
    return not loop.orelse and not any(isinstance(node, ast.Continue | ast.Return) for node in ast.walk(loop))


def _breaks_last(statement: ast.stmt) -> bool:
    """Return whether `statement` is a tree of `if` statements in which nothing follows a `break`."""
    if not isinstance(statement, ast.If):
        return isinstance(statement, ast.Break) or not any(find_loop_breaks([statement]))
    blocks = filter(None, (statement.body, statement.orelse))
    return all(not any(find_loop_breaks(block[:-1])) and _breaks_last(block[-1]) for block in blocks)


def _find_stored_names(root: ast.AST) -> set[str]:
    comprehension_targets = {
        name for node in ast.walk(root) if isinstance(node, ast.comprehension) for name in ast.walk(node.target)
    }
    names = (node for node in ast.walk(root) if isinstance(node, ast.Name) and node not in comprehension_targets)
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _find_live_names(code: Code, loop: Loop) -> set[str]:
    """Return the names that may be read after `loop`: on a later line, or anywhere in an enclosing loop."""
    enclosing_loops = code.index.statements_by_line[loop.lineno].loops
    first_line = enclosing_loops[0].line if enclosing_loops else (loop.end_lineno or 0) + 1
    return {
        chain[0]
        for statement in code.list_nested_statements(code.function_node or loop)
        if statement.line >= first_line and not loop.lineno < statement.line <= (loop.end_lineno or 0)
        for chain in statement.reads
    }
