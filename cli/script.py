"""Runs a script in this process, as `python SCRIPT ARGS...` does."""

from __future__ import annotations

import builtins
import importlib.machinery
import os
import sys
from collections.abc import Sequence
from types import CodeType, ModuleType

from ..core.base.errors import Dy2labError
from .loading import describe_exception


def compile_script(script: str) -> CodeType:
    """Return the code of the file `script`, or raise `Dy2labError`."""
    path = os.path.abspath(script)
    if script.lower().endswith(".ipynb"):
        raise Dy2labError(f"{script} is not a Python file. In a notebook, use `dy2lab.watch_conversions`.")
    try:
        with open(path, "rb") as file:
            return compile(file.read(), path, "exec", dont_inherit=True)
    except OSError as error:
        raise Dy2labError(f"Cannot read {script}: {error.strerror}.") from error
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Dy2labError(f"{script} cannot be compiled: {describe_exception(error)}") from error


def execute_script(code: CodeType, argv: Sequence[str]) -> BaseException | None:
    """Run `code` as `__main__`, and return the exception that ended it, unless that is a successful `sys.exit`.

    The module stays in `sys.modules`, since exit handlers and pickles may refer to it.
    """
    module = ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", code.co_filename)
    vars(module).update(__file__=code.co_filename, __cached__=None, __loader__=loader, __builtins__=builtins)
    sys.modules["__main__"], sys.argv[:] = module, argv
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):  # the first entry is the directory of this command
        sys.path[0] = os.path.dirname(os.path.realpath(code.co_filename))
    try:
        exec(code, vars(module))
    except SystemExit as error:
        return None if error.code in (None, 0) else error
    except BaseException as error:
        return error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
    return None
