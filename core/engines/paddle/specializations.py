"""Records what Paddle's programs are specialized on, and repeats a conversion with those values."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import paddle
from paddle.base.framework import _dygraph_tracer
from paddle.jit.dy2static import program_translator

from ...isolation.debug_target import Arguments, Call, DebugTarget
from ...isolation.guard_search import GuardSearch
from ...isolation.guards import Guard, GuardChange, GuardSet, GuardValue, revert_changes
from ...isolation.signature import get_named_arguments
from ...isolation.tree_utils import iter_named_leaves, map_leaves
from ...recording.generators import hash_generator_state
from ...source.user_code import get_installed_package, is_model_file
from ..live_calls import Specialization
from .hooks import wrap_function
from .programs import walk_ops
from .tensors import create_non_leaf

# A table of ours would keep each model alive, since guards reference it. As attributes, they are freed with it.
SPECIALIZATION_ATTRIBUTE, _OVERWRITTEN_ATTRIBUTE = "_dy2lab_specialization", "_dy2lab_overwritten"
_PADDLE_DIRECTORY = paddle.__file__.removesuffix("__init__.py")


class _TracerSettings:
    """The settings that conversion reads and that Paddle's program cache ignores, as attributes for guards."""

    @property
    def is_grad_enabled(self) -> bool:
        return paddle.is_grad_enabled()

    @is_grad_enabled.setter
    def is_grad_enabled(self, value: bool) -> None:
        paddle.set_grad_enabled(value)

    @property
    def amp_level(self) -> str:
        tracer: Any = _dygraph_tracer()
        return tracer._amp_level.name

    @amp_level.setter
    def amp_level(self, name: str) -> None:
        tracer: Any = _dygraph_tracer()
        tracer._amp_level = getattr(paddle.base.core.AmpLevel, name)


_SETTING_GUARDS = (
    Guard("paddle.is_grad_enabled()", _TracerSettings(), "is_grad_enabled", "attribute"),
    Guard("paddle.amp.auto_cast(level)", _TracerSettings(), "amp_level", "attribute"),
)


class SpecializationRecorder:
    """Reads the guards of the wrapped `function` before a conversion, and finds what that conversion changes.

    For a `program` that was built earlier, a guard has its old value only if Paddle has kept that.
    """

    def __init__(self, function: Any, arguments: Arguments, program: Any = None) -> None:
        self._function = function
        search = _search_guards(function, arguments)
        # A graph value that an earlier conversion left cannot be compared or restored.
        self._guards = [guard for guard in search.guards if not _has_graph_value(guard.read_value())]
        self._guards += _SETTING_GUARDS
        self._generators = [random.random.__self__, np.random.random.__self__, *search.generators]  # pyright: ignore[reportFunctionMemberAccess, reportAttributeAccessIssue]
        self._generator_states = list(map(hash_generator_state, self._generators))
        self._initial_guards = GuardSet(self._guards, [guard.read_value() for guard in self._guards])
        parameters = zip(program._params, program._param_values) if program else ()
        stop_gradients = {id(tensor): value.stop_gradient for tensor, value in parameters}
        values = [
            stop_gradients[id(guard.owner)] if id(guard.owner) in stop_gradients else _read_converted_value(guard)
            for guard in self._guards
        ]
        self.specialization = Specialization(GuardSet(self._guards, values), thresholds=search.list_numbers())

    def finish(self, concrete_program: Any = None) -> bool:
        """Remove the guards that the call itself wrote. Return whether it changed Python state or drew in Python."""
        self._initial_guards.update_state()
        changes = self._initial_guards.get_changes()
        if changes:
            self.specialization.guards = self.specialization.guards.exclude_guards([guard for guard, _, _ in changes])
            overwritten = [change for change in changes if _has_graph_value(change.new_value)]
            if overwritten:
                # The new value is omitted, since a graph value is valid only while its program lives.
                stored = [change._replace(new_value=None) for change in overwritten]
                setattr(self._function, _OVERWRITTEN_ATTRIBUTE, (*get_overwritten(self._function), *stored))
        if concrete_program is not None:
            blocks = [block for op in concrete_program.main_program.global_block().ops for block in op.blocks()]
            self.specialization.has_control_flow = bool(blocks)
            self.specialization.has_conditional_parameters = _use_trainable_parameter(blocks, concrete_program)
        has_drawn = self._generator_states != list(map(hash_generator_state, self._generators))
        return has_drawn or not all(map(_is_written_by_paddle, changes))


def get_overwritten(function: Any) -> tuple[GuardChange, ...]:
    """Return the variables in which conversions of `function` have left graph values, with their earlier values."""
    return vars(function).get(_OVERWRITTEN_ATTRIBUTE, ())


def find_guard_changes(function: Any, arguments: Arguments) -> tuple[list[GuardValue], list[GuardChange]]:
    """Return the guards of the wrapped `function`, and their known changes since it built its current programs."""
    changes: list[GuardChange] = []
    for _, program in function._program_cache._caches.values():
        if program.training == function._is_train_mode():
            specialization = getattr(program, SPECIALIZATION_ATTRIBUTE, None)
            guards = (specialization or SpecializationRecorder(function, arguments, program).specialization).guards
            guards.update_state()
            changes += guards.get_changes()
    return [GuardValue(guard, guard.read_value()) for guard in _search_guards(function, arguments).guards], changes


def _search_guards(function: Any, arguments: Arguments) -> GuardSearch:
    instance, original = function.class_instance, function._dygraph_function
    roots = {"self": instance, getattr(original, "__name__", "function"): original}
    for parameter_name, argument in get_named_arguments(function, arguments).items():
        # Paddle's cache key covers tensors, arrays and containers, but only the identity of any other object.
        leaves = iter_named_leaves(parameter_name, argument)
        roots |= {name: leaf for name, leaf in leaves if not isinstance(leaf, paddle.Tensor | np.ndarray)}
    code = getattr(original, "__code__", None)
    packages = set(filter(None, [code and get_installed_package(code.co_filename)]))
    return GuardSearch(
        roots, paddle, partial(is_model_file, model_packages=packages, framework_directory=_PADDLE_DIRECTORY)
    )


def _read_converted_value(guard: Guard) -> Any:
    """Return the value that conversion reads. A converted function keeps a copy of its globals and its closure."""
    if guard.access in ("global", "closure"):
        converted = program_translator._FUNCTION_CACHE._converted_static_func_caches.get(guard.owner)
        if converted and (guard.access == "global" or guard.key in converted.__code__.co_freevars):
            return guard._replace(owner=converted).read_value()
    return guard.read_value()


def _has_graph_value(value: Any) -> bool:
    items = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value]
    return any(isinstance(item, paddle.pir.Value) for item in items)


def _is_written_by_paddle(change: GuardChange) -> bool:
    """Return whether Paddle sets the variable before each use, as `weight_norm` and `BatchNorm1D` do."""
    _, owner, key, access, _ = change.guard
    if access != "instance" or not isinstance(owner, paddle.nn.Layer):
        return False
    writers = [hook for hook in owner._forward_pre_hooks.values() if getattr(hook, "name", None) == key]
    writers += [owner] if key.startswith("_") else []
    return any(type(writer).__module__.startswith("paddle.nn.") for writer in writers)


def _use_trainable_parameter(blocks: Sequence[Any], concrete_program: Any) -> bool:
    tensors, values = concrete_program.parameters
    trainable_ids = {value.id for tensor, value in zip(tensors, values) if not tensor.stop_gradient}
    return any(
        operand.id in trainable_ids
        for block in blocks
        for op, _ in walk_ops(block)
        for operand in op.operands_source()
        if operand.initialized()
    )


@contextmanager
def prepare_live_run(debug_target: DebugTarget, calls: Sequence[Call], is_eager: bool) -> Iterator[None]:
    """Prepare a worker to repeat the user's call: without the history of its arguments, and with old guard values."""
    assert debug_target.live_state
    changes, overwritten, builds_program, _ = debug_target.live_state
    copies: dict[int, Any] = {}

    def remove_history(leaf: Any) -> Any:
        """A backward pass into the user's graph would run a program whose threads exist only in the user's process."""
        if not isinstance(leaf, paddle.Tensor) or leaf.is_leaf or leaf.stop_gradient:
            return leaf
        if id(leaf) not in copies:
            copies[id(leaf)] = create_non_leaf(leaf.detach())
        return copies[id(leaf)]

    def build_program(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        with revert_changes([changes[index] for index in calls[0].reverted_changes]):
            return original(*args, **kwargs)

    for layer in debug_target.layers.values():  # a new conversion would discard these, unlike the user's call
        for parameter in layer.parameters():
            if parameter.stop_gradient:
                parameter.clear_gradient(False)
    original_inputs = debug_target.inputs  # their graph must not be destroyed here either
    debug_target.inputs = map_leaves(remove_history, original_inputs)
    with ExitStack() as stack:
        if is_eager or not builds_program:
            still_overwritten = [change for change in overwritten if _has_graph_value(change.guard.read_value())]
            stack.enter_context(revert_changes(still_overwritten))
        if calls[0].reverted_changes and not is_eager:
            stack.enter_context(wrap_function(program_translator.ProgramCache, "_build_once", build_program))
        yield
