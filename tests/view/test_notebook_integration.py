"""Tests of the magics, the progress line and the snapshot, without a browser."""

import html
import inspect
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from dy2lab.core.report.model import StageResult
from dy2lab.notebook_ext.magics import register_magics
from dy2lab.notebook_ext.snapshot import render_snapshot
from dy2lab.notebook_ext.widget import WIDGET_MIME
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from view_samples import make_report, make_seven_findings_report, make_warmup_report, make_watch_report


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    register_magics(shell, lambda *args, **options: (args, options))
    shell.user_ns.update(model=max, x=2, more={"k": 3})
    yield shell
    InteractiveShell.clear_instance()


@pytest.mark.parametrize(
    "line, args, options",
    [
        ("model(x, flag=True)", (max, 2), {"kwargs": {"flag": True}}),
        ("model(*[x, x], **more), grad=True", (max, 2, 2), {"kwargs": {"k": 3}, "grad": True}),
        ("model({x}, '$x')  # a comment", (max, {2}, "$x"), {}),
        ("model(mode=1), mode='sot'", (max,), {"kwargs": {"mode": 1}, "mode": "sot"}),
    ],
)
def test_line_magic_parses_arguments_and_options(shell, line, args, options):
    assert shell.run_line_magic("dy2lab", line) == (args, options)


@pytest.mark.parametrize("line", ["", "model", "model(x", "model(x), model(x)", "grad=True"])
def test_line_magic_raises_a_usage_error(shell, line):
    with pytest.raises(UsageError, match="Give dy2lab a call"):
        shell.run_line_magic("dy2lab", line)


@pytest.mark.parametrize("line, last_line", [("grad=True", "f(y)"), ("f(y), grad=True", "")])
def test_cell_magic_preserves_source_and_line_numbers(shell, line, last_line):
    (target, argument), options = shell.run_cell_magic(
        "dy2lab", line, f"\ny = 5\ndef f(a):\n    return a\n{last_line}\n"
    )
    assert (target, argument, options) == (shell.user_ns["f"], 5, {"grad": True})
    assert inspect.getsourcelines(target) == (["def f(a):\n", "    return a\n"], 4)


def test_saved_notebook_contains_the_verdict_but_no_progress_line():
    cells = [
        f"import sys, time\nsys.path.append({str(Path(__file__).parent)!r})\nimport view_samples",
        "from dy2lab.notebook_ext import progress\nwith progress.show_progress() as stage:\n    stage('quick')",
        "progress.UPDATE_INTERVAL_SECONDS = 0.05\n"
        "with progress.show_progress() as stage:\n    stage('slow'); time.sleep(0.5)",
        "assert 'anywidget' not in sys.modules\nview_samples.make_warmup_report()",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    client, updates = NotebookClient(notebook, timeout=60), []
    process = client.process_message
    client.process_message = lambda message, *rest: updates.append(str(message["content"])) or process(message, *rest)
    client.execute()

    assert any("dy2lab: slow" in update for update in updates)
    assert notebook.cells[1].outputs == []
    assert [output.data for output in notebook.cells[2].outputs] == [{"text/plain": ""}]
    snapshot, widget = (output.data for output in notebook.cells[3].outputs)
    assert WIDGET_MIME in widget and WIDGET_MIME not in snapshot
    for text in ("diverged", "warmup.py, line 4", "<code>self.step</code> is a Python int", "self.step.add_(1)"):
        assert text in snapshot["text/html"]
    assert "warmup.py, line 4" in HTMLExporter().from_notebook_node(notebook)[0]


def test_progress_outside_a_notebook_is_silent_and_imports_nothing():
    script = """
import sys
from dy2lab.notebook_ext.progress import show_progress
with show_progress() as stage:
    stage("running")
assert "IPython" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b""


def test_snapshot_escapes_html():
    bundle = make_report(target="<img>", summary="`<img>` <img>", notes=("<img>",))._repr_mimebundle_()
    assert bundle["text/html"].count("&lt;img&gt;") == 4 and WIDGET_MIME in bundle


def test_steps_convert_to_a_dataframe():
    pytest.importorskip("pandas")
    assert make_warmup_report().steps.to_dataframe().query("status == 'differs'").line.tolist() == [4, 7]


def test_text_and_snapshot_have_every_finding_and_each_patch_once():
    report = make_seven_findings_report()
    for text in (render_snapshot(report), str(report)):
        assert (text.count("Fault "), text.count("self.step.add_(1)"), text.count("by experiment")) == (7, 1, 1)


def test_text_and_snapshot_have_the_stages_the_checked_calls_and_the_files():
    stages = StageResult("eager", "match"), StageResult("saved", "failed"), StageResult("predictor", None)
    report = replace(make_watch_report(), stages=stages, converter="paddle", files=("<net>.json",))
    for text in (html.unescape(render_snapshot(report)), str(report)):
        assert "eager (match) → saved (failed, the first that differs) → predictor (not run)" in text
        assert "Checked 4 of 500 calls: match in calls 1, 2, 65; diverged in call 432." in text
        assert "Paddle's converter. Wrote <net>.json." in text
    assert "<net>" not in render_snapshot(report)
    assert json.loads(json.dumps(report.to_dict()))["stages"][2] == {"name": "predictor", "verdict": None}


def test_error_is_shown_without_a_traceback(shell, capsys):
    shell.run_cell("import dy2lab\ndy2lab.debug(max, timeout=-1)")
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("Dy2labError: `timeout`")
