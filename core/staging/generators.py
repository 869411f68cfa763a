"""Runtime operators for `if`, `while` and `for` statements whose blocks yield.

With a concrete condition they are as lazy as the original. With a data-dependent one, the whole statement is traced,
and its items are collected in a list and yielded afterwards.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterator
from types import GeneratorType
from typing import Any

from ..tensor.tensor import Tensor
from . import control, regions
from .choices import has_conditional_keys
from .iteration import SequenceSlice, iterate_items
from .logic import convert_to_bool, evaluate_and, logical_not
from .symbolic import Choice


def _yield_from_block(block_result: Any) -> Generator[Any, Any, Any]:
    """Yield from `block_result` if it is a generator. A block without `yield` is an ordinary function."""
    return (yield from block_result) if type(block_result) is GeneratorType else block_result


def _create_collector(block: Callable[..., Any], items: list[Any]) -> Callable[..., Any]:
    def collect_items(*args: Any) -> Any:
        generator = _yield_from_block(block(*args))
        try:
            while True:
                items.append(next(generator))
        except StopIteration as stop_iteration:
            return stop_iteration.value

    return collect_items


def yielding_if_else(
    test: Any, then_branch: Any, else_branch: Any = lambda: None, dead: tuple[str, ...] = ()
) -> Iterator[Any]:
    """The generator form of `control.if_else`."""
    condition, items = convert_to_bool(test), []
    if isinstance(condition, Tensor):
        dead_cells = control.get_cells((then_branch, else_branch), dead)
        regions.trace_branches(
            condition, _create_collector(then_branch, items), _create_collector(else_branch, items), dead_cells
        )
    yield from (
        items if isinstance(condition, Tensor) else _yield_from_block(then_branch() if condition else else_branch())
    )


def yielding_while_loop(condition: Any, body: Any) -> Iterator[Any]:
    """The generator form of `control.while_loop`."""
    loop_condition = convert_to_bool(condition())
    while loop_condition is True:
        loop_condition = evaluate_and(logical_not((yield from _yield_from_block(body()))), condition)
    items: list[Any] = []
    collect = _create_collector(body, items)
    control.repeat_while(loop_condition, lambda: evaluate_and(logical_not(collect()), condition))
    yield from items


def yielding_for_loop(iterable: Any, body: Any) -> Iterator[Any]:
    """The generator form of `control.for_loop`."""
    items: list[Any] = []
    if type(iterable) is Choice or has_conditional_keys(iterable):
        control.for_loop(iterable, _create_collector(body, items))
    else:
        source, loop_condition = iterate_items(iterable), True
        for item in source:
            if loop_condition is not True or type(item) is SequenceSlice:
                control.run_iterations(
                    itertools.chain([item], source), _create_collector(body, items), loop_condition=loop_condition
                )
                break
            loop_condition = logical_not((yield from _yield_from_block(body(item))))
            if loop_condition is False:
                break
    yield from items
