"""Runtime operators for `if`, `while`, `for` and `try`. Each runs in Python until its condition is a graph value."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import CellType, FunctionType
from typing import Any

from ..executor import check_deadline
from ..ir.builder import GraphValueError, tracing_state
from ..ir.graph import Op
from ..ir.ops import OPS
from ..tensor.tensor import Tensor
from ..transform.errors import ConversionError, get_raise_location
from ..transform.origin import RETURN_VALUE
from . import prelude, regions
from .choices import has_conditional_keys, resolve_conditional_keys, split_choice
from .iteration import SequenceSlice, find_source_iterators, get_indexable_form, iterate_items
from .logic import convert_to_bool, evaluate_and, logical_not
from .merging.snapshot import Snapshot
from .symbolic import Choice, wrap_tensor
from .trace import TryAttempt, get_current_trace, require_trace
from .user_code import call, get_special_method

Block = Callable[[], Any]
_MAX_GUARDED_ITERATION_COUNT = 1000


def _do_nothing() -> None:
    pass


def if_else(test: Any, then_branch: Block, else_branch: Block = _do_nothing, dead: tuple[str, ...] = ()) -> None:
    """Run one branch if `test` is concrete, and otherwise trace both. `dead` names variables that need no merge."""
    condition = convert_to_bool(test)
    if isinstance(condition, Tensor):
        require_trace().return_cells |= get_cells((then_branch, else_branch), (RETURN_VALUE,))
        regions.trace_branches(condition, then_branch, else_branch, get_cells((then_branch, else_branch), dead))
    elif condition:
        then_branch()
    else:
        else_branch()


def get_cells(functions: tuple[Any, ...], names: tuple[str, ...]) -> dict[int, CellType]:
    """Return, by id, the closure cells of `functions` for the variables in `names`."""
    closures = [
        zip(function.__code__.co_freevars, function.__closure__ or ())
        for function in functions
        if type(function) is FunctionType
    ]
    return {id(cell): cell for closure in closures for name, cell in closure if name in names}


def while_loop(condition: Block, body: Block) -> None:
    """Run or trace a `while` loop. `body` returns whether to break."""
    repeat_while(convert_to_bool(condition()), lambda: evaluate_and(logical_not(body()), condition))


def repeat_while(loop_condition: Any, step: Block) -> None:
    """Repeat `step`, which returns the next `loop_condition`, in Python and then, if necessary, as a `while` op."""
    while loop_condition is True:
        check_deadline()
        loop_condition = step()
    if loop_condition is False:
        return
    try:
        return regions.trace_loop(loop_condition, step)
    except regions.RetraceTry:
        pass
    _loop_until_raised(loop_condition, step)


def _loop_until_raised(loop_condition: Tensor, step: Block) -> None:
    """Trace a loop whose exception has a handler outside it: the loop breaks, and the exception is raised after it."""
    exception_types = tuple(attempt.get_caught_types() for attempt in require_trace().try_attempts)
    caught_error = None

    def run_guarded_step() -> Any:
        next_condition = False

        def run_step() -> None:
            nonlocal caught_error, next_condition
            try:
                next_condition = step()
            except (*regions.CONVERTER_EXCEPTIONS, *regions.INTERNAL_ERRORS):
                raise
            except Exception as error:
                if not isinstance(error, exception_types):
                    raise
                caught_error = error

        try_except(run_step, lambda: exception_types)
        return next_condition

    def reraise_error(error: Exception | None) -> None:
        if error is not None:
            raise error

    regions.trace_loop(loop_condition, run_guarded_step)
    split_choice(caught_error, reraise_error) if type(caught_error) is Choice else reraise_error(caught_error)


def for_loop(iterable: Any, body: Callable[[Any], Any]) -> Any:
    """Run or trace a `for` loop. `body` returns whether to break; the result is whether the loop completed."""
    if type(iterable := wrap_tensor(iterable)) is Choice:
        return split_choice(iterable, lambda option: for_loop(option, body))
    if has_conditional_keys(iterable):
        return resolve_conditional_keys(iterable, lambda mapping: for_loop(mapping, body))
    if get_special_method(iterable, "__iter__") and get_current_trace() is not None:
        iterable = call(iterable.__iter__)
        if get_special_method(iterable, "__next__"):
            return call(prelude.loop_over_iterator, iterable, body)
    source_iterators = find_source_iterators(iterable)
    is_completed = run_iterations(iterate_items(iterable), body, get_indexable_form(iterable))
    if isinstance(is_completed, Tensor):  # tracing consumed every item, but a run may stop earlier
        require_trace().overconsumed_iterators.update(source_iterators)
    return is_completed


def run_iterations(
    items: Iterator[Any], body: Callable[[Any], Any], indexable_items: Any = None, loop_condition: Any = True
) -> Any:
    """Call `body` for each of `items`, and return whether the loop completed.

    After a data-dependent `break`, `indexable_items` continues in a `while` op; without it, each item gets an `if` op.
    """
    guarded_count = 0
    for index, item in enumerate(items):
        if loop_condition is not True and indexable_items is not None and type(item) is not SequenceSlice:
            try:
                return _run_indexed_loop(SequenceSlice(indexable_items, index), body, loop_condition)
            except (ConversionError, GraphValueError):  # the body needs a concrete item, such as a layer name
                if (
                    not isinstance(size := indexable_items.get_length(), int)
                    or size - index > _MAX_GUARDED_ITERATION_COUNT
                ):
                    raise
                indexable_items = None

        def step(item: Any = item) -> Any:
            return _run_indexed_loop(item, body) if type(item) is SequenceSlice else logical_not(body(item))

        loop_condition = (
            step() if loop_condition is True else regions.trace_branches(loop_condition, step, lambda: False)
        )
        if loop_condition is False:
            break
        guarded_count += loop_condition is not True
        if guarded_count > _MAX_GUARDED_ITERATION_COUNT:
            raise ConversionError(
                "Only a tensor condition ends this loop, and its Python iterator is unbounded or too long to unroll.",
                "Write it as a `while` loop, or loop over a `range`.",
            )
    return loop_condition


def _run_indexed_loop(sequence_slice: SequenceSlice, body: Callable[[Any], Any], entry_condition: Any = None) -> Any:
    sequence, index, loop_condition = (
        sequence_slice.sequence,
        sequence_slice.start,
        True if entry_condition is None else entry_condition,
    )

    def has_next_item() -> Any:
        return index < sequence.get_length()

    def step() -> Any:
        nonlocal index, loop_condition
        loop_condition = logical_not(body(sequence.get_item(index)))
        index += 1
        return evaluate_and(loop_condition, has_next_item)

    has_item = convert_to_bool(has_next_item()) if entry_condition is None else entry_condition
    is_dynamic = entry_condition is None and isinstance(has_item, Tensor)
    if not (is_dynamic and tracing_state.frontend.peel_iteration(has_item, lambda: repeat_while(True, step))):
        repeat_while(has_item, step)
    sequence.consume_items(index)
    return loop_condition


def try_except(
    statement: Block, get_caught_types: Callable[[], tuple[Any, ...]], decisions: dict[int, bool] | None = None
) -> None:
    """Run the `try` block `statement`. If one branch of an `if` op needs a handler, retrace it for each branch."""
    trace = get_current_trace()
    if trace is None:
        return statement()
    snapshot = Snapshot((statement, trace.key_orders.by_dict_id))
    attempt = TryAttempt(get_caught_types, len(trace.regions), decisions or {}, len(trace.block.ops))
    trace.try_attempts.append(attempt)
    try:
        return statement()
    except regions.RetraceTry as caught:
        if caught.attempt is not attempt:
            raise
        error = caught.error
    finally:
        trace.try_attempts.pop()
    snapshot.roll_back()
    snapshot.restore_key_orders()
    _reject_side_effects(trace.block.ops[attempt.start :], error)
    index = len(attempt.conditions) - 1
    branch_decisions = [attempt.decisions | {index: decision} for decision in (True, False)]
    then_branch, else_branch = (
        lambda decision=decision: try_except(statement, get_caught_types, decision) for decision in branch_decisions
    )
    regions.trace_branches(attempt.conditions[index], then_branch, else_branch)


def _reject_side_effects(ops: list[Op], error: Exception) -> None:
    """Raise if `ops` write or use random numbers: they compute the condition, then run again in each branch."""
    for op in ops:
        if op.kind in OPS and (OPS[op.kind].writes or OPS[op.kind].random):
            raise ConversionError(
                f"This `try` writes into a tensor or uses random numbers, and then catches a {type(error).__name__} "
                "that depends on a tensor.",
                "Move those statements before the `try`, or test the condition with `if`.",
                get_raise_location(error),
            )
        for block in op.blocks:
            _reject_side_effects(block.ops, error)
