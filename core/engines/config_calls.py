"""Runs the user's `configure_predictor`, and records or skips the calls that it makes on the `Config`."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import Any, NoReturn

from ..base.errors import Dy2labError
from ..base.span import Span
from ..recording.run import Emit, RunMetadata

ConfigCall = tuple[str, Span]  # the name of a method that changes a setting, and the source location of the call


def apply_configuration(
    configure: Callable[[Any], object], skipped_calls: Collection[ConfigCall], emit: Emit, config: Any
) -> None:
    """Call `configure(config)` without `skipped_calls`, and emit the calls that it made. Use it only in a worker."""
    config_class, calls, model_files = type(config), [], (config.prog_file(), config.params_file())

    def wrap_method(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call_method(*args: Any, **kwargs: Any) -> Any:
            frame = sys._getframe(1)
            if (call := (name, Span(frame.f_code.co_filename, frame.f_lineno))) in skipped_calls:
                return None
            if (result := method(*args, **kwargs)) is None:  # a method with a result only reads a setting
                calls.append(call)
            return result

        return call_method

    def reject_configuration(message: str) -> NoReturn:
        emit(RunMetadata(refusal=message))  # the caller raises it; an exception alone is a failure of the predictor
        raise Dy2labError(message)

    with ExitStack() as stack:
        for name, method in list(vars(config_class).items()):
            if not name.startswith("_") and callable(method) and not isinstance(method, type):
                stack.callback(setattr, config_class, name, method)
                setattr(config_class, name, wrap_method(name, method))
        try:
            result = configure(config)
        except Exception as error:
            reject_configuration(f"`configure_predictor` raised {type(error).__name__}.\n{traceback.format_exc()}")
    is_other_config = isinstance(result, config_class) and result is not config
    if is_other_config or model_files != (config.prog_file(), config.params_file()):
        reject_configuration(
            "`configure_predictor` must change the `Config` that it receives, and must not set the model's files. "
            "Pass those as `exported`."
        )
    emit(RunMetadata(config_calls=list(dict.fromkeys(calls))))
