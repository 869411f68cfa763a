"""Rewrites of cached tensors, and of inputs that no output depends on."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from ...source.statements import get_attribute_chain, get_called_name
from .splice import IS_EAGER, Code, Rewrite, Splice, apply_splices


def is_cache_test(code: Code) -> bool:
    """Return whether the statement is an `if` that assigns an attribute, an item or a global which it tests."""
    match code.statements:
        case [ast.If(test, _, [])]:
            tested = {ast.unparse(node) for node in ast.walk(test) if get_attribute_chain(node)}
            tested |= {f"self.{node.value}" for node in ast.walk(test) if isinstance(node, ast.Constant)}  # `hasattr`
            owners = (each.value if isinstance(each, ast.Subscript) else each for each in list_cache_targets(code))
            return any(ast.unparse(owner) in tested for owner in owners)
    return False


def list_cache_targets(code: Code) -> list[ast.expr]:
    """Return the attributes, items and globals that the body of the `if` assigns."""
    branch, function = code.statements[0], code.index.statements_by_line[code.line].function
    assignments = (node for node in getattr(branch, "body", ()) if isinstance(node, ast.Assign))
    local_names = function.variables if function else set()
    return [
        target
        for node in assignments
        for target in getattr(node.targets[0], "elts", node.targets)
        if ast.unparse(target.value if isinstance(target, ast.Subscript) else target) not in local_names
    ]


def bypass_cache(*, keeps_eager_cache: bool) -> Rewrite:
    """Compute the tensors that the `if` caches in each call, as local variables: always, or only once converted."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        branch, function = code.statements[0], code.function_node
        if not (isinstance(branch, ast.If) and function) or code.is_elif or branch.body[0].lineno == branch.lineno:
            return
        names = {ast.unparse(target): code.choose_name(_get_base_name(target)) for target in list_cache_targets(code)}
        renames = [
            code.replace_node(node, names[ast.unparse(node)])
            for node in ast.walk(function)
            if isinstance(node, ast.expr) and node.lineno > (branch.test.end_lineno or 0) and ast.unparse(node) in names
        ]
        start, end = code.get_text_range(branch)[0], code.get_line_end(branch.end_lineno or 0)
        body_start = code.get_line_end(code.get_header_end(branch))
        body = apply_splices(code.index.text[:end], (splice for splice in renames if splice.end <= end))[body_start:]
        indent, body_indent = code.get_indent(branch), code.get_body_indent(branch)
        text = body.replace(f"\n{body_indent}", f"\n{indent}").lstrip()
        if keeps_eager_cache:
            original = code.index.text[start:end].replace(f"\n{indent}", f"\n{body_indent}")
            reads = "".join(f"\n{body_indent}{name} = {stored}" for stored, name in names.items())
            text = f"if {IS_EAGER}:\n{body_indent}{original}{reads}\n{indent}else:{body}"
        yield Splice(start, end, text)
        yield from (splice for splice in renames if splice.start > end)

    return generate_splices


def _get_base_name(target: ast.expr) -> str:
    chain = get_attribute_chain(target.value if isinstance(target, ast.Subscript) else target) or ("cached",)
    return chain[-1].strip("_").lower() + "_value"


def bypass_cache_decorator(name: str, *, keeps_eager_cache: bool) -> Rewrite:
    """Call `name.__wrapped__` if `functools` caches the function `name`: always, or only once converted."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        functions = (
            node for node in code.index.iter_nodes() if isinstance(node, ast.FunctionDef) and node.name == name
        )
        decorators = (getattr(each, "func", each) for node in functions for each in node.decorator_list)
        if any(ast.unparse(decorator).rpartition(".")[2] in ("cache", "lru_cache") for decorator in decorators):
            text = f"({name} if {IS_EAGER} else {name}.__wrapped__)" if keeps_eager_cache else f"{name}.__wrapped__"
            for call in code.index.iter_nodes():
                if isinstance(call, ast.Call) and get_called_name(call) == name:
                    yield code.replace_node(call.func, text)

    return generate_splices


def depend_on_inputs(unused_paths: Sequence[str], used_path: str) -> Rewrite:
    """Once converted, multiply the input `used_path` by a 1 that is computed from the sizes of `unused_paths`."""

    def generate_splices(code: Code) -> Iterator[Splice]:
        match code.statements:
            case [ast.FunctionDef(body=body) as function]:
                first = body[bool(ast.get_docstring(function)) and len(body) > 1]
                indent = code.get_body_indent(function) + code.get_body_indent(function).removeprefix(
                    code.get_indent(function)
                )
                size = " + ".join(f"paddle.numel({path})" for path in unused_paths)
                yield code.insert_before(
                    first,
                    f"if not {IS_EAGER}:  # `jit.save` rejects an input that no output depends on\n"
                    f"{indent}{used_path} = {used_path} * ({size} >= 0).astype({used_path}.dtype)",
                )

    return generate_splices
