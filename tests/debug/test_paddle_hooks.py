"""`require_hooks` checks every private Paddle name that the engine uses."""

import ast
import inspect
import pkgutil
import re
from pathlib import Path

import dy2lab
import pytest
from dy2lab.core.engines.paddle import hooks

pytestmark = pytest.mark.paddle

ENGINE_DIRECTORY = Path(hooks.__file__).parent
ENGINE_SOURCES = [path.read_text() for path in sorted(ENGINE_DIRECTORY.rglob("*.py")) if path.name != "hooks.py"]
NAMED_TUPLE_ATTRIBUTES = {"_replace", "_asdict", "_fields"}
OWN_OBJECT_NAMES = {"self", "sys", "recorder", "choice", "part"}  # variables that hold no object of Paddle's
# The engine has a default for each, or imports its module by a name that depends on the release.
OPTIONAL_ATTRIBUTES = {
    "_forward_pre_hooks_with_kwargs_flag",
    "_forward_post_hooks_with_kwargs_flag",
    "_global_inplace_map",
    "_global_parameter_recorder",
}


def iter_patched_attributes(nodes):
    """Yield the owner node and the name for each `(owner, name, value)` in a call or in a table of hooks."""
    loop_values = {
        node.target.id: [item.value for item in node.iter.elts if isinstance(item, ast.Constant)]
        for node in nodes
        if isinstance(node, ast.For) and isinstance(node.target, ast.Name) and isinstance(node.iter, ast.Tuple)
    }
    for node in nodes:
        match node.args if isinstance(node, ast.Call) else getattr(node, "elts", None):
            case [owner, ast.Constant(str(name)), _]:
                yield owner, name
            case [owner, ast.Name(variable), _]:
                yield from ((owner, name) for name in loop_values.get(variable, ()))


def is_class(path):
    try:
        return inspect.isclass(pkgutil.resolve_name(path))
    except AttributeError:  # an attribute of an instance
        return False


def find_paddle_paths(source):
    """Return the dotted path of each Paddle object that `source` imports, reads or patches."""
    nodes, aliases = list(ast.walk(ast.parse(source))), {"paddle": "paddle"}

    def resolve_path(node):
        match node:
            case ast.Name(name):
                return aliases.get(name)
            case ast.Attribute(owner, name) if owner_path := resolve_path(owner):
                return f"{owner_path}.{name}"
            case ast.Call(function) if (path := resolve_path(function)) and is_class(path):
                return path  # an instance has the path of its class

    for node in nodes:
        match node:
            case ast.ImportFrom(str(module), names, 0) if module.partition(".")[0] == "paddle":
                aliases |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in names}
            case ast.Assign([ast.Name(name)], value) if path := resolve_path(value):
                aliases[name] = path
    paths = {
        path.removesuffix(".get").removesuffix(".clear").removesuffix(".update")
        for path in filter(None, map(resolve_path, nodes))
    }
    paths |= {f"{path}.{name}" for owner, name in iter_patched_attributes(nodes) if (path := resolve_path(owner))}
    return {path for path in paths if not any(other.startswith(f"{path}.") for other in paths)}


def find_private_attributes(source):
    """Return the underscore attributes that `source` reads or patches on objects of any type."""
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [(node.value, node.attr) for node in nodes if isinstance(node, ast.Attribute)]
    return {
        name
        for owner, name in (*attributes, *iter_patched_attributes(nodes))
        if re.match(r"_[^_]", name) and ast.unparse(owner) not in OWN_OBJECT_NAMES
    } - (NAMED_TUPLE_ATTRIBUTES | OPTIONAL_ATTRIBUTES)


def is_public(path):
    """Return whether `path` is in the `__all__` of a Paddle module, or is a public attribute of such an object."""
    owner_path, _, name = path.rpartition(".")
    if not owner_path:
        return True
    try:
        owner = pkgutil.resolve_name(owner_path)
    except AttributeError:
        return False
    if not inspect.ismodule(owner):
        return is_public(owner_path) and not name.startswith("_")
    return name in getattr(owner, "__all__", ()) or name in ("__file__", "__version__")


def get_checked_paths():
    return {
        f"{owner.replace(':', '.')}.{name}" for owner, names in hooks.REQUIRED_NAMES.items() for name in names.split()
    }


def test_every_private_path_is_checked():
    used_paths, checked_paths = set().union(*map(find_paddle_paths, ENGINE_SOURCES)), get_checked_paths()
    assert "paddle.jit.sot.symbolic.interpreter.Interpreter.layer" in used_paths
    covered_paths = checked_paths | {path.rpartition(".")[0] for path in checked_paths}
    assert sorted(path for path in used_paths - covered_paths if not is_public(path)) == []


def test_every_private_attribute_is_checked():
    used_names = set().union(*map(find_private_attributes, ENGINE_SOURCES))
    assert {"_program_cache", "_break_graph_when_if"} <= used_names
    assert sorted(used_names - {name for path in get_checked_paths() for name in path.split(".")}) == []


def test_every_checked_name_is_used():
    words = set(re.findall(r"\w+", "".join(ENGINE_SOURCES)))
    assert sorted(path for path in get_checked_paths() if path.rpartition(".")[2] not in words) == []


@pytest.mark.parametrize(
    ("owner_path", "deleted_name", "reported_name"),
    [
        ("paddle.jit.sot.opcode_translator.executor.opcode_executor", "need_fallback", "need_fallback"),
        ("paddle.jit.sot.symbolic.interpreter:Interpreter", "AST", "Interpreter.AST"),
        ("paddle.jit.pir_translated_layer:PirTranslatedLayer", "__init__", "_persistable_var_name_dict"),
    ],
    ids=["function", "method", "instance-attribute"],
)
def test_missing_name_is_reported_before_a_run(monkeypatch, owner_path, deleted_name, reported_name):
    import paddle

    monkeypatch.delattr(pkgutil.resolve_name(owner_path), deleted_name)
    with pytest.raises(dy2lab.Dy2labError, match=f"lacks `.*{reported_name}`"):
        dy2lab.debug(paddle.nn.ReLU(), paddle.ones([1]))
