"""Rewrites SOT's graph break reasons and guards for a diagnostic."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from types import FrameType
from typing import Any

from ....base.text_format import truncate_text

_CONDITION_ADVICE = (
    "Use `paddle.where` or `paddle.static.nn.cond`, or convert with `full_graph=True`, which keeps branches."
)
_ADVICE = {
    "DataDependencyDynamicShapeBreak": "This size depends on the data. Keep it a tensor, or use a mask of fixed size.",
    "FallbackError": "Move the computation into functions that this one calls: SOT still compiles those.",
    "UnsupportedNumPyAPIBreak": "Use Paddle's function in place of NumPy's.",
    "UnsupportedRandomAPIBreak": "Draw with Paddle's functions, such as `paddle.rand`.",
    "UnsupportedIteratorBreak": "Loop over a list, a tuple or a `range` of a Python number.",
}
_DATA_READ_ADVICE = "Keep the value a tensor, and read its data outside the model."
_DEFAULT_ADVICE = "Move this out of the model, or next to another break, so that the ops around it stay in one graph."
_DATA_READ_PATTERN = re.compile(r"\b(numpy|get_py_value|item|tolist|__array__|float|int|bool)\b")
_VARIABLE_LOOKUP_PATTERN = re.compile(r"frame\.f_(?:locals|globals|builtins)\['(\w+)'\]")
_MAX_MESSAGE_CHARACTERS = 240


def _shorten_message(text: str) -> str:
    return truncate_text(
        " ".join(re.sub(r" at 0x\w+|,? object_\d+", "", text).split()).rstrip("."), _MAX_MESSAGE_CHARACTERS
    )


def explain_reason(error: Any) -> tuple[str, str]:
    """Return the reason and the advice for a `BreakGraphError`, a `FallbackError` or, if None, a tensor condition."""
    kind = type(getattr(error, "reason", error)).__name__
    if error is None or kind == "DataDependencyControlFlowBreak":
        return "the condition is a tensor, whose value is known only at run time", _CONDITION_ADVICE
    text = (
        _shorten_message(str(error)).replace("opcode: SETUP_WITH", "`with`").replace("opcode: SETUP_FINALLY", "`try`")
    )
    return f'SOT reports "{text}"', _ADVICE.get(
        kind, _DATA_READ_ADVICE if _DATA_READ_PATTERN.search(text) else _DEFAULT_ADVICE
    )


def explain_none_test() -> tuple[str, str]:
    """Return the reason and the advice for a break at a jump that compares a tensor with None."""
    return (
        "SOT breaks the graph at each jump on a tensor, even if the jump only compares it with None",
        "Assign the test to a variable first (`has_mask = mask is not None`), and branch on that variable.",
    )


def find_failed_guard(guard: Any, frame: FrameType) -> str | None:
    """Return the source of the first condition of `guard` that is false for `frame`, or None."""
    test = ast.parse(getattr(guard, "inlined_expr", "lambda frame: True"), mode="eval").body
    assert isinstance(test, ast.Lambda)
    names = {**guard.__globals__, "frame": frame}
    for condition in test.body.values if isinstance(test.body, ast.BoolOp) else [test.body]:
        with suppress(Exception):  # SOT also treats an exception as a failed guard
            if eval(ast.unparse(condition), names):
                continue
        return _simplify_condition(ast.unparse(condition))
    return None


def _simplify_condition(condition: str) -> str:
    condition = _VARIABLE_LOOKUP_PATTERN.sub(r"\1", condition)
    condition = re.sub(r"MetaInfoOrNull\.from_tensor\((.*?)\)\.unwrap_unsafe\(\)", r"\1", condition)
    return re.sub(r"getattr\(([\w.]+), '(\w+)'\)", r"\1.\2", condition)


def describe_guard(condition: str) -> str:
    """Return the result of `find_failed_guard` for a message, without generated names and object ids."""
    condition = re.sub(r"resume_\d+_stack_\d+", "<the value computed at the graph break>", condition)
    return _shorten_message(re.sub(r"id\((.*)\) == \d{6,}", r"\1 is the same object", condition))
