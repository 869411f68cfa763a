"""Makes the random ops of a program draw in the order in which the eager model draws."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import paddle
from paddle.jit.dy2static.pir_partial_program import PartialProgramLayer

from .hooks import wrap_function
from .probes import PROGRAM_ORDER_FLAGS
from .programs import walk_ops

_RANDOM_OPS = frozenset(
    f"pd_op.{name}"
    for name in (
        "bernoulli binomial class_center_sample dirichlet dropout exponential fractional_max_pool2d "
        "fractional_max_pool3d fused_dropout_add gaussian gaussian_inplace gumbel_softmax multinomial poisson randint "
        "random randperm rnn rrelu shuffle_batch standard_gamma top_p_sampling truncated_gaussian_random uniform "
        "uniform_inplace"
    ).split()
)


def draws_random_numbers(op: Any) -> bool:
    """Return whether the op `op` of a static program consumes random numbers."""
    if op.name().rstrip("_") not in _RANDOM_OPS:
        return False
    attributes = op.attrs()
    return not attributes.get("is_test") and attributes.get("dropout_prob") != 0


def order_if_random(program: Any) -> None:
    """Switch the executor to program order if `program` has several random ops.

    By default, independent ops run in any order, so that they exchange the numbers of their shared generator.
    """
    if sum(draws_random_numbers(op) for op, _ in walk_ops(program.global_block())) > 1:
        paddle.set_flags(PROGRAM_ORDER_FLAGS)


@contextmanager
def order_random_ops() -> Iterator[None]:
    """Apply `order_if_random` to each program that conversion builds, and restore the flags on exit."""

    def build_program(original: Callable[..., None], layer: Any, main_program: Any, *args: Any, **kwargs: Any) -> None:
        order_if_random(main_program)
        original(layer, main_program, *args, **kwargs)

    original_flags = paddle.get_flags(list(PROGRAM_ORDER_FLAGS))
    try:
        with wrap_function(PartialProgramLayer, "__init__", build_program):
            yield
    finally:
        paddle.set_flags(original_flags)
