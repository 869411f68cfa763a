"""Edits of a model's source that change no behaviour. Each takes the source and a seeded generator."""

import ast
import random

MARKER = "  # faulty line"
# Words that a rule might mistake for evidence.
SUGGESTIVE_WORDS = ("grad", "hook", "cache", "random", "numpy", "shape", "detach", "apply", "time", "training")
HARMLESS_CALLS = (
    "datetime.timedelta(minutes=1).total_seconds()",
    "max(1, 2) + min(3, 4)",
    "isinstance(1.0, float)",
    "math.sqrt(4.0) + int(2.5)",
    "hasattr(math, 'pi')",
)
DEFINITIONS = """import datetime, functools, math


def cached_hook(function):
    @functools.wraps(function)
    def call_function(*args, **kwargs):
        return function(*args, **kwargs)

    return call_function


"""


def restyle_source(text: str, faulty_line: int, generator: random.Random) -> tuple[str, int]:
    """Return `text` after all edits, and the new number of `faulty_line`."""
    lines = text.split("\n")
    lines[faulty_line - 1] += MARKER
    text = "\n".join(lines)
    for edit in (rename_variables, add_harmless_calls, add_decorators):
        text = edit(text, generator)
    text = DEFINITIONS + text
    return text, text[: text.index(MARKER)].count("\n") + 1


def rename_variables(text, generator):
    """Give the local variables of each function names that contain suggestive words."""
    edits = []
    for function in _list_functions(text):
        nodes = list(ast.walk(function))
        fixed_names = {node.arg for node in nodes if isinstance(node, ast.arg)}
        fixed_names |= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        variables = sorted({node.id for node in names if isinstance(node.ctx, ast.Store)} - fixed_names)
        prefixes = {variable: "_".join(generator.sample(SUGGESTIVE_WORDS, 2)) + "_" for variable in variables}
        edits += [(node, prefixes[node.id]) for node in names if node.id in prefixes]
    return _insert_before_nodes(text, edits)


def add_harmless_calls(text, generator):
    """Put a call without effect on the line of each assignment, where a rule takes it for part of the statement."""
    nodes = (node for function in _list_functions(text) for node in ast.walk(function))
    assignments = (node for node in nodes if isinstance(node, ast.Assign | ast.AugAssign))
    return _insert_before_nodes(text, [(node, f"{generator.choice(HARMLESS_CALLS)}; ") for node in assignments])


def add_decorators(text, generator):
    """Wrap a random half of the callees. Paddle rejects a target whose wrapper has only `*args`."""
    nodes = ast.walk(ast.parse(text))
    called_names = {
        getattr(node.func, "attr", getattr(node.func, "id", "")) for node in nodes if isinstance(node, ast.Call)
    }
    callees = [node for node in _list_functions(text) if node.name in called_names and not node.decorator_list]
    # Paddle converts a generator only if a decorator hides it, so that edit is not harmless.
    callees = [node for node in callees if not any(isinstance(child, ast.Yield) for child in ast.walk(node))]
    selected = generator.sample(callees, (len(callees) + 1) // 2)
    return _insert_before_nodes(text, [(node, "@cached_hook\n" + " " * node.col_offset) for node in selected])


def _list_functions(text):
    """Return the top-level functions and methods of the model, without `case` and special methods."""
    body = ast.parse(text).body
    nodes = [*body, *(member for node in body if isinstance(node, ast.ClassDef) for member in node.body)]
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return [node for node in functions if node.name != "case" and not node.name.startswith("__")]


def _insert_before_nodes(text, edits):
    lines = text.split("\n")
    for node, insertion in sorted(edits, key=lambda edit: (edit[0].lineno, edit[0].col_offset), reverse=True):
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + insertion + line[node.col_offset :]
    return "\n".join(lines)
