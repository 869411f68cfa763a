"""The names and error texts of Paddle that the diagnosis rules recognize in a recording."""

from __future__ import annotations

from enum import Enum

from ..recording.run import Failure

# Tensor methods and properties whose eager result shares memory with the tensor.
VIEW_METHODS = ("transpose", "reshape", "view", "flatten", "squeeze", "unsqueeze", "split", "chunk", "unbind", "t", "T")
# Tensor methods that return the data, and the libraries and builtins that need it.
DATA_METHODS = ("numpy", "item", "tolist")
_HOST_LIBRARIES = ("numpy", "math", "scipy", "cv2")
_HOST_BUILTINS = ("builtins.float", "builtins.int", "builtins.round", "builtins.str")
_TYPE_TEST_BUILTINS = ("isinstance", "type", "hasattr", "getattr", "callable")
_AUTOGRAD_FUNCTIONS = ("grad", "backward", "recompute", "jacobian", "hessian")
AUTOGRAD_METHODS = ("register_hook", "backward")


class PaddleError(Enum):
    """The errors of Paddle that state their own cause, each with the texts that identify it."""

    LOOP_CONDITION_BECOMES_TENSOR = ("python while pred change from bool to variable",)
    UNCONDITIONAL_RETURN = ("Found return statement in While or For body",)
    WRITE_TO_VIEW = ("is a viewed Tensor in dygraph",)
    BRANCH_TYPES = (
        "true_block&false_block",
        "Your if/else have different",
        "Does not support rank inconsistency",
        "should return the same arity",
    )
    MISSING_GRADIENT_OP = ("has no grad op",)
    CONTEXT_ATTRIBUTE = ("please use `ctx.save_for_backward",)
    ARGUMENT_COUNT = ("The decorated function",)
    DTYPE_CHECK = ("The data type of",)
    CALL_STACK = ("pir.Operation, arg1: list[str]",)
    MIXED_IR = ("must be Value, but got",)

    def matches_failure(self, failure: Failure | None) -> bool:
        """Return whether `failure` is this error."""
        return failure is not None and any(text in failure.reason for text in self.value)


def is_host_function(qualified_name: str) -> bool:
    """Return whether `qualified_name`, the recorded name of a callable, needs the data of its arguments."""
    return qualified_name.partition(".")[0] in _HOST_LIBRARIES or qualified_name in _HOST_BUILTINS


def is_type_test(qualified_name: str) -> bool:
    """Return whether the result of the callable `qualified_name` depends on the class of its first argument."""
    package, name = qualified_name.partition(".")[0], qualified_name.rpartition(".")[2]
    return (package == "builtins" and name in _TYPE_TEST_BUILTINS) or (package, name) == ("numpy", "isscalar")


def is_autograd_function(qualified_name: str) -> bool:
    """Return whether `qualified_name` is a function of Paddle that computes gradients or redefines them."""
    return is_paddle_function(qualified_name) and qualified_name.rpartition(".")[2] in _AUTOGRAD_FUNCTIONS


def is_mode_test(qualified_name: str) -> bool:
    """Return whether `qualified_name` is a function that tells an eager run from a conversion."""
    return qualified_name.rpartition(".")[2] in ("in_dynamic_mode", "in_dygraph_mode", "in_to_static_mode")


def is_program_guard(qualified_name: str) -> bool:
    """Return whether `qualified_name` is the context manager that redirects ops to another program."""
    return is_paddle_function(qualified_name) and qualified_name.endswith(".program_guard")


def is_paddle_function(qualified_name: str) -> bool:
    """Return whether `qualified_name`, the recorded name of a callable, belongs to Paddle."""
    return qualified_name.startswith("paddle.")


def is_amp_function(qualified_name: str) -> bool:
    """Return whether `qualified_name` belongs to Paddle's automatic mixed precision package, as `auto_cast` does."""
    return qualified_name.startswith("paddle.amp")
