"""Resolves the arguments of `debug` to a debug target and its engine."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import sys
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..base.errors import Dy2labError
from ..base.span import Span
from ..isolation import specs
from ..isolation.debug_target import Arguments, Call, DebugTarget
from ..isolation.edits import SourceEdit, find_edits_since_import, relocate_code
from ..isolation.object_graph import ObjectGraph
from ..isolation.signature import get_named_arguments, get_target_function
from ..source.function_lookup import read_file_lines
from ..source.statements import SourceIndexes
from ..source.user_code import get_installed_package, is_dy2lab_file, is_model_file
from .framework import Framework

if TYPE_CHECKING:
    from ..isolation.guards import GuardChange, GuardValue
    from .live_calls import CallListener
    from .paddle.call_hooks import CallHooks


@dataclass(frozen=True)
class TargetContext:
    """A debug target with its engine, its object graph and the location of its source."""

    debug_target: DebugTarget
    object_graph: ObjectGraph
    framework: Framework
    name: str
    definition: Span
    wrapper_mode: str | None  # if the target was already wrapped by `to_static`
    packages: frozenset[str]
    edits: tuple[SourceEdit, ...]
    live_guards: Sequence[GuardValue] = ()  # at the watched call of `debug_target.live_state`

    @property
    def has_spec(self) -> bool:
        """Whether the target has an input spec, from `debug` or from its `to_static` wrapper."""
        return self.debug_target.spec is not None

    @property
    def has_dynamic_dimensions(self) -> bool:
        """Whether the input spec has a dynamic dimension."""
        return specs.has_dynamic_dimensions(self.debug_target)

    def find_spec_conflicts(self, call: Call) -> list[specs.SpecConflict]:
        """Return the conflicts between the input spec and the arguments of `call`."""
        return list(specs.find_conflicts(self.debug_target, self.debug_target.inputs[call.input_index]))

    def find_guard_changes(self) -> tuple[list[GuardValue], list[GuardChange]]:
        """Return the guards of the wrapped Paddle functions that the target reaches, and their known changes."""
        if live_state := self.debug_target.live_state:  # the user's code has continued, and may have changed them again
            return list(self.live_guards), list(live_state.changes)
        from .paddle.specializations import find_guard_changes

        guards, changes = [], []
        for _, function in self.object_graph.find_instances(self.framework.static_function):
            function_guards, function_changes = find_guard_changes(function, Arguments((), {}))
            guards += function_guards
            changes += function_changes
        return guards, changes


def build_target_context(
    target: Any, inputs: Sequence[Arguments], spec: Any, called_from: Span, *, reads_source: bool = True
) -> TargetContext:
    """Validate `target` and `spec`, and select the engine. `called_from` is the location of the `debug` call.

    A target that only runs eagerly needs no source: without `reads_source`, its files may have changed.
    """
    while isinstance(target, functools.partial):
        inputs = [Arguments((*target.args, *args), target.keywords | kwargs) for args, kwargs in inputs]
        target = target.func
    expectation = "The target must be a function, a Layer or a bound method"
    if isinstance(target, type):
        raise Dy2labError(f"{expectation}; got the class `{target.__name__}`, so make an instance first.")
    if not callable(target):
        raise Dy2labError(f"{expectation}; got a value of type {type(target).__name__}.")
    if spec is not None and not isinstance(spec, list | tuple):
        raise Dy2labError(f"`input_spec` must be a list with one entry for each argument; got {type(spec).__name__}.")
    function = get_target_function(target)
    if not hasattr(function, "__code__"):
        raise Dy2labError(
            f"{target!r} is not written in Python, so it has no source to convert. Call it from a function."
        )
    owner, name = getattr(function, "__self__", None), get_target_name(target)
    arguments = {
        key: value
        for call_arguments in reversed(inputs)
        for key, value in get_named_arguments(target, call_arguments).items()
    }
    object_graph = ObjectGraph(
        {name.partition(".")[0] if owner is not None else name: target, **arguments, "inputs": inputs}
    )
    framework = _select_framework(object_graph)
    object_graph.add_roots({"paddle": framework.api})  # finds the local functions that replace Paddle's

    wrapper_mode, options = None, {}
    static = getattr(target, "forward", None) if isinstance(target, framework.api.nn.Layer) else target
    if isinstance(static, framework.static_function):
        wrapper_spec, wrapper_mode, options = framework.get_static_options(static)
        spec = wrapper_spec if spec is None else spec
        if static is target and not framework.has_cached_program(static):
            target = function
    debug_target = DebugTarget(
        target, list(inputs), spec, _find_outermost_layers(object_graph, framework, owner), build_options=options
    )

    packages = _find_model_packages(object_graph, framework, function)
    edits = find_edits_since_import(object_graph.functions) if reads_source else ()
    definition = _find_definition(function, edits) if reads_source else called_from
    if not is_model_file(definition.file, packages, framework.package_directory):
        definition = called_from  # the target is one of the framework's own layers
    return TargetContext(debug_target, object_graph, framework, name, definition, wrapper_mode, packages, edits)


def get_target_name(target: Any) -> str:
    """Return the name of `target` for a report: that of a function, a layer's class, or a class and its method."""
    function = get_target_function(target)
    if (owner := getattr(function, "__self__", None)) is None:
        return function.__qualname__
    return type(owner).__name__ + ("" if function.__name__ == "forward" else f".{function.__name__}")


def preload_paddle() -> bool:
    """Import Paddle and its engine, and return whether a fork of this process can use them."""
    from .paddle.framework import PaddleFramework
    from .paddle.worker_support import PaddleWorkerSupport
    from .workers.snapshot import can_fork

    return can_fork(PaddleWorkerSupport(PaddleFramework))


def create_call_hooks(listener: CallListener) -> CallHooks:
    """Import Paddle, and return the hooks that report its `to_static` calls to `listener`."""
    from .paddle.hooks import require_hooks

    require_hooks()
    from .paddle.call_hooks import CallHooks

    return CallHooks(listener)


def _select_framework(object_graph: ObjectGraph) -> Framework:
    """Return the engine of the graph's tensors and layers or, if there are none, of its modules."""
    values = [value for _, value in object_graph.objects.values()]
    class_modules = {str(getattr(base, "__module__", "")) for cls in set(map(type, values)) for base in cls.__mro__}
    referenced_modules = {value.__name__ for value in values if isinstance(value, types.ModuleType)}
    root_package = __package__.rsplit(".", 2)[0] if __package__ else ""
    for modules in (class_modules, referenced_modules):
        uses_builtin = any(
            module.startswith((f"{root_package}.core.mini", f"{root_package}.core.tensor", f"{root_package}.mini"))
            for module in modules
        )
        uses_paddle = any(module.partition(".")[0] == "paddle" for module in modules)
        if uses_builtin and uses_paddle and modules is class_modules:
            raise Dy2labError(
                "The target and its inputs mix Paddle's objects with those of `dy2lab.mini`. Use one of the two."
            )
        if uses_builtin or uses_paddle:
            break
    else:
        uses_paddle = "paddle" not in sys.modules or not is_dy2lab_file(sys.modules["paddle"].__file__ or "")
        uses_builtin = not (uses_paddle and ("paddle" in sys.modules or importlib.util.find_spec("paddle")))
    if uses_builtin:
        from .builtin import BuiltinFramework

        return BuiltinFramework()
    from .paddle.hooks import require_hooks

    require_hooks()
    from .paddle.framework import PaddleFramework

    return PaddleFramework()


def _find_outermost_layers(object_graph: ObjectGraph, framework: Framework, owner: Any) -> dict[str, Any]:
    layers: dict[str, Any] = {}
    sublayer_ids: set[int] = set()
    for name, layer in sorted(
        object_graph.find_instances(framework.api.nn.Layer), key=lambda item: item[1] is not owner
    ):
        if id(layer) not in sublayer_ids:
            layers["" if layer is owner else name] = layer
            sublayer_ids.update(map(id, layer.sublayers()))
    return layers


def _find_model_packages(object_graph: ObjectGraph, framework: Framework, function: Any) -> frozenset[str]:
    class_modules = {
        base for _, layer in object_graph.find_instances(framework.api.nn.Layer) for base in type(layer).__mro__
    }
    files = [getattr(sys.modules.get(cls.__module__), "__file__", None) or "" for cls in class_modules]
    files.append(inspect.unwrap(function).__code__.co_filename)
    return frozenset(filter(None, map(get_installed_package, files))) - {"paddle"}


def _find_definition(function: Any, edits: Sequence[SourceEdit]) -> Span:
    """Return the location of the `def` line of `function`, below any decorators."""
    code = relocate_code(inspect.unwrap(function).__code__, edits)
    read_file_lines(code)  # raises if the function has no source
    index = SourceIndexes()[code.co_filename]
    return Span(code.co_filename, index.find_definition_line(code.co_firstlineno))
