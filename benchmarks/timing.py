"""Timing of a call, and printing of the duration with its baseline."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def time_call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> float:
    """Return the duration of one call of `function`, in seconds."""
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def time_fastest_call(function: Callable[..., Any], *args: Any, repeats: int = 7) -> float:
    """Return the minimum duration of `repeats` calls of `function`, in seconds."""
    return min(time_call(function, *args) for _ in range(repeats))


def run_python(*arguments: str | Path) -> None:
    """Run a Python subprocess with `arguments`. It can import the benchmarks."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)


def print_timing(name: str, seconds: float, baseline_name: str = "", baseline_seconds: float = 0.0) -> None:
    """Print a duration and, if `baseline_name` is given, the baseline's duration and the ratio."""
    comparison = (
        f" {baseline_name:>24}{baseline_seconds * 1e3:9.2f} ms {seconds / baseline_seconds:6.2f}x the time"
        if baseline_name
        else ""
    )
    print(f"{name:44}{seconds * 1e3:9.2f} ms{comparison}", flush=True)
