"""Gives functions that a `%%time` cell defined their source, which IPython does not keep."""

from __future__ import annotations

import gc
import re
import sys
from types import FunctionType

from ..core.source.code_matching import find_equivalent_code

_TIMED_FILES = ("<timed exec>", "<timed eval>")  # IPython compiles every timed cell under these names
_TIME_MAGIC = re.compile(r"\s*%%time\b")


def restore_timed_sources() -> None:
    """Replace the code of each such function with equal code whose file and line numbers are those of its cell."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    history = shell.history_manager.input_hist_raw if shell and shell.history_manager else ()
    timed_cells = [(count, cell, magic) for count, cell in enumerate(history) if (magic := _TIME_MAGIC.match(cell))]
    if not (shell and timed_cells):
        return
    referrers = gc.get_referrers(shell.user_global_ns)
    functions = [referrer for referrer in referrers if isinstance(referrer, FunctionType)]
    for execution_count, cell, magic in reversed(timed_cells):
        functions = [function for function in functions if function.__code__.co_filename in _TIMED_FILES]
        if not functions:
            return
        # The comment takes the magic's line, so that the line numbers are those of the editor.
        source = "\n" * magic[0].count("\n") + shell.transform_cell(f"# {cell.lstrip()}").lstrip("\n")
        file = shell.compile.cache(source, execution_count, raw_code=source)
        for function in functions:
            if code := find_equivalent_code(function.__code__.replace(co_filename=file), source):
                function.__code__ = code
