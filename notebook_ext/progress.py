"""The progress of a long run, with the faults found so far: in a notebook, and on the command line."""

from __future__ import annotations

import contextvars
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.base.text_format import escape_control_characters

UPDATE_INTERVAL_SECONDS = 1.0  # a shorter run displays no progress
MIN_LOGGED_SECONDS = 10.0  # if stderr is not a terminal, an earlier finding is left to the report

# The label of the case that the command line checks. If it is set, each finding is printed to stderr.
case_label: contextvars.ContextVar[str | None] = contextvars.ContextVar("case_label", default=None)


class Progress:
    """The current stage of a run, which a call sets, and its findings."""

    def __init__(self) -> None:
        self.stage, self._findings, self._start_time = "Starting", list[str](), time.monotonic()
        self._case_label, self._stream = case_label.get(), sys.stderr

    def __call__(self, stage: str) -> None:
        self.stage = stage

    @property
    def _elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def add_finding(self, text: str) -> None:
        """Show `text`, which describes one fault in one line."""
        self._findings.append(escape_control_characters(f"fault {len(self._findings) + 1}: {text}"))
        if self._case_label and (self._stream.isatty() or self._elapsed_seconds >= MIN_LOGGED_SECONDS):
            print(f"{escape_control_characters(self._case_label)}: {self._findings[-1]}", file=self._stream, flush=True)

    def format_text(self) -> str:
        """Return the stage and the elapsed time, followed by one line for each finding."""
        status = f"dy2lab: {self.stage} … {self._elapsed_seconds:.0f} s (interrupt the kernel to stop)"
        return "\n  ".join((status, *self._findings))


def is_in_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and getattr(ipython.get_ipython(), "kernel", None) is not None


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a `Progress`, which a notebook displays until the block ends."""
    progress = Progress()
    if not is_in_notebook():
        yield progress
        return
    finished = threading.Event()
    # The copied context tells the kernel which cell the thread's output belongs to.
    display_thread = threading.Thread(
        target=contextvars.copy_context().run, args=(_display_progress, progress, finished), daemon=True
    )
    display_thread.start()
    try:
        yield progress
    except KeyboardInterrupt as interrupt:
        # IPython shows these lines in place of a traceback through dy2lab's frames.
        vars(interrupt)["_render_traceback_"] = lambda: [f"KeyboardInterrupt: dy2lab was stopped ({progress.stage})."]
        raise
    finally:
        finished.set()
        display_thread.join()


def _display_progress(progress: Progress, finished: threading.Event) -> None:
    from IPython.display import DisplayHandle

    display_handle = DisplayHandle()
    send_text = display_handle.display
    while not finished.wait(UPDATE_INTERVAL_SECONDS):
        send_text({"text/plain": progress.format_text()}, raw=True)
        send_text = display_handle.update
    if send_text == display_handle.update:
        display_handle.update({"text/plain": ""}, raw=True)
