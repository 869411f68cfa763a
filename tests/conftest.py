import contextlib
import importlib.util
import itertools
import os
import shutil
import sys
import textwrap

import pytest


def has_gpu():
    return importlib.util.find_spec("cupy") is not None and importlib.import_module("cupy").cuda.is_available()


def pytest_runtest_setup(item):
    """What is missing skips a test on a developer's machine, and fails it under CI."""
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    if item.get_closest_marker("paddle") and importlib.util.find_spec("paddle") is None:
        stop("Paddle is not installed")
    if item.get_closest_marker("onnx") and importlib.util.find_spec("paddle2onnx") is None:
        (stop if sys.version_info < (3, 13) else pytest.skip)("needs the onnx extra, and Python 3.12 or older")
    if item.get_closest_marker("browser") and shutil.which("chromium") is None:
        stop("chromium is not on PATH")
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs CuPy and a GPU")


CRASHED_TESTS = set()


@pytest.hookimpl(optionalhook=True)
def pytest_handlecrashitem(crashitem, report, sched):
    """Fail a test that ends its xdist worker only if it does so again in a new one.

    Some tests convert in the test process, where Paddle can crash depending on what earlier tests left on the heap.
    """
    if crashitem not in CRASHED_TESTS:
        CRASHED_TESTS.add(crashitem)
        report.outcome = "rerun"
        with contextlib.suppress(NotImplementedError):  # `--dist loadfile` has already queued it again
            sched.mark_test_pending(crashitem)


IMPORTS = {
    "paddle": "import paddle; from paddle import nn; from paddle.static import InputSpec",
    "builtin": "from dy2lab import mini as paddle; nn = paddle.nn; InputSpec = paddle.static.InputSpec",
}


@pytest.fixture(params=[pytest.param("paddle", marks=pytest.mark.paddle), "builtin"])
def engine(request):
    return request.param


@pytest.fixture
def load_file(monkeypatch):
    """Imports a file as the scorers and the command line do: under a name that a new process could not import."""
    numbers = itertools.count()

    def load(path):
        spec = importlib.util.spec_from_file_location(f"model_under_test_{next(numbers)}", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def write_model(tmp_path, load_file):
    """A module from source text. Its `MARKED` lists the lines that end in `# <-`."""
    numbers = itertools.count()

    def write(source, engine="paddle"):
        text = IMPORTS[engine] + "; import numpy as np" + textwrap.dedent(source)
        path = tmp_path / f"model_{next(numbers)}.py"
        path.write_text(text, encoding="utf-8")
        module = load_file(path)
        module.MARKED = [number for number, line in enumerate(text.split("\n"), 1) if line.endswith("# <-")]
        return module

    return write
