import json
import os
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import dy2lab
import psutil
import pytest
from case_files import BUILTIN, CASE, FIXABLE, FROZEN, MATCHING, PADDLE, write_file
from dy2lab.cli import checker
from dy2lab.cli.cases import split_case_argument

COMMAND = [sys.executable, "-m", "dy2lab"]
PRINTING = (
    "import os\nprint('importing')\nos.write(1, b'from C\\n')\n\ndef forward(x):\n    print('running')\n    return x\n"
)


def test_fault_writes_page_and_archive(run_command, tmp_path):
    write_file(tmp_path / "my models" / "网 1.py", BUILTIN + FROZEN)
    status, stdout, stderr = run_command(
        "check", "my models/网 1.py", "--html", "out/a.html", "--save", "a.zip", "--no-values"
    )
    assert (status, stderr) == (1, "")
    assert stdout.startswith("DIVERGED") and "网 1.py:5: frozen-value" in stdout
    assert "frozen-value" in (tmp_path / "out" / "a.html").read_text(encoding="utf-8")
    assert {step.dygraph for step in dy2lab.load("a.zip").steps} == {None}


def test_named_case_imports_sibling_modules(run_command, tmp_path):
    write_file(tmp_path / "zoo" / "__init__.py", "")
    write_file(tmp_path / "zoo" / "near.py", "ONE = 1\n")
    write_file(tmp_path / "zoo" / "far.py", "def forward(x):\n    return x + 1\n")
    script = "from .near import ONE\nfrom far import forward\nimport argparse\nargparse.ArgumentParser().parse_args()\n"
    write_file(tmp_path / "zoo" / "json.py", BUILTIN + script + CASE.replace("case", "small"))
    status, stdout, _ = run_command("check", "zoo/json.py:small")
    assert (status, stdout[:5]) == (0, "MATCH")


def test_model_output_is_printed_once(run_command, tmp_path):
    status, stdout, _ = run_command("check", write_file(tmp_path / "net.py", BUILTIN + PRINTING + CASE))
    assert (status, stdout.count("importing"), stdout.count("from C")) == (0, 1, 1)


@pytest.mark.parametrize("header", [BUILTIN, pytest.param(PADDLE, marks=pytest.mark.paddle)])
def test_stdout_contains_only_json(tmp_path, header):
    (tmp_path / "tmp").mkdir()
    file = write_file(tmp_path / "net.py", header + PRINTING + CASE)
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with (tmp_path / "out.json").open("w") as stdout:  # stdout is seekable and stderr is not, as with `> out.json`
        completed_process = subprocess.run(
            [*COMMAND, "check", file, "--json"], stdout=stdout, stderr=PIPE, text=True, env=environment
        )
    assert (completed_process.returncode, json.loads((tmp_path / "out.json").read_text())["verdict"]) == (0, "match")
    assert set(completed_process.stderr.splitlines()) == {"importing", "from C", "running"}
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    "argument, source, expected_message",
    [
        ("other.py", "", "There is no file other.py."),
        ("net.py", "def case_a(): ...", "net.py has no function `case`: try net.py:case_a."),
        ("net.py:tiny", "", "net.py has no function `tiny`: add one"),
        ("net.py", "\ndef case(:", "net.py cannot be imported: SyntaxError: invalid syntax (net.py:2)."),
        ("net.py", "import absent_module", "No module named 'absent_module' (net.py:1)."),
        ("net.py", "raise SystemExit(0)", "net.py cannot be imported: SystemExit"),
        ("net.py", "import os\nos._exit(0)", "net.py ended its process, with status 0."),
        ("net.py", "def case():\n  raise ValueError('a\\nb')", "`case()` in net.py raised ValueError: a b (net.py:2)."),
        ("net.py", "def case(): return [1]", "must return a dict such as"),
        ("net.py", "def case(): return {'model': 1}", 'not one without "target"'),
        ("net.py", "def case(): return {'target': 1}", "The target must be a function"),
        ("net.py", BUILTIN + "def forward(x):\n  return 1 // 0" + CASE, "by zero (net.py:3)."),
    ],
)
def test_invalid_case_exits_with_status_2(run_command, tmp_path, argument, source, expected_message):
    write_file(tmp_path / "net.py", source)
    status, stdout, stderr = run_command("check", argument, "--json")
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert expected_message in stderr


def test_unsupported_paddle_version_is_reported(run_command, tmp_path, monkeypatch):
    write_file(tmp_path / "old" / "paddle" / "__init__.py", "__version__ = '2.6.1'\nones = tuple\n")
    monkeypatch.syspath_prepend(tmp_path / "old")
    status, stdout, stderr = run_command("check", write_file(tmp_path / "net.py", PADDLE + MATCHING))
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert "got Paddle 2.6.1" in stderr


def test_report_is_printed_if_page_write_fails(run_command, tmp_path):
    status, stdout, stderr = run_command(
        "check", write_file(tmp_path / "net.py", BUILTIN + MATCHING), "--html", "net.py/page.html"
    )
    assert (status, stdout[:5]) == (2, "MATCH")
    assert "Cannot write" in stderr


def test_options_override_the_case(run_command, tmp_path):
    endless = "def forward(x):\n    while not paddle.in_dynamic_mode():\n        x = x\n    return x\n"
    file = write_file(tmp_path / "net.py", BUILTIN + endless + CASE.replace("]}", '], "timeout": 999}'))
    status, stdout, _ = run_command("check", file, "--timeout", 0.3, "--json")
    assert (status, json.loads(stdout)["verdict"]) == (1, "failed")
    status, _, stderr = run_command("check", file, "--mode", "predictor")
    assert status == 2 and "predictor" in stderr


def test_load_timeout_is_reported(run_command, tmp_path, monkeypatch):
    monkeypatch.setattr(checker, "LOAD_GRACE_SECONDS", 0)
    write_file(tmp_path / "net.py", "import time\ntime.sleep(999)")
    assert run_command("check", "net.py", "--timeout", 0.2) == (2, "", "dy2lab: net.py did not load within 0.2 s.\n")


@pytest.mark.skipif(os.name == "nt", reason="sends Unix signals")
@pytest.mark.parametrize("name, status", [("SIGINT", 130), ("SIGKILL", -9)])
def test_no_process_outlives_the_command(tmp_path, name, status):
    file = write_file(tmp_path / "net.py", "import time\nprint('ready')\ntime.sleep(999)")
    restore_sigint_handler = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([*COMMAND, "check", file], stdout=PIPE, preexec_fn=restore_sigint_handler) as command:
        assert command.stdout.readline() == b"ready\n"
        children = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(getattr(signal, name))
        assert command.wait(20) == status

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert children and any(all(map(has_ended, children)) or time.sleep(0.1) for _ in range(100))


@pytest.mark.parametrize(
    "argument, expected",
    [
        (r"C:\zoo\net.py", (r"C:\zoo\net.py", "case")),
        (r"C:\zoo\net.py:small", (r"C:\zoo\net.py", "small")),
        ("C:net.py", ("C:net.py", "case")),
        ("runs/12:30/net.py", ("runs/12:30/net.py", "case")),
        ("net.py::small", ("net.py", "small")),
        ("net.py:小", ("net.py", "小")),
    ],
)
def test_split_case_argument(argument, expected):
    assert split_case_argument(argument) == expected


@pytest.mark.parametrize(
    "encoding, header, newline",
    [("utf-8", "", "\n"), ("utf-8-sig", "", "\r\n"), ("gbk", "# coding: gbk\n", "\r\n")],
)
def test_only_fix_option_changes_the_file(run_command, tmp_path, encoding, header, newline):
    file, before = tmp_path / "net.py", (header + BUILTIN + FIXABLE).replace("\n", newline).encode(encoding)
    file.write_bytes(before)
    assert (run_command("check", file)[0], file.read_bytes()) == (1, before)
    status, stdout, stderr = run_command("check", file, "--fix", "--json")
    assert (status, json.loads(stdout)["verdict"]) == (0, "match")
    assert "Patched net.py" in stderr
    [(old, new)] = set(zip(before.split(b"\n"), file.read_bytes().split(b"\n"), strict=True)) - {
        (line, line) for line in before.split(b"\n")
    }
    assert b"random.random()" in old and b"paddle.rand([])" in new and new.endswith(old[old.index(b"  #") :])


def test_fix_without_patch_changes_nothing(run_command, tmp_path):
    status, stdout, _ = run_command("check", write_file(tmp_path / "net.py", BUILTIN + FROZEN), "--fix")
    assert (status, (tmp_path / "net.py").read_text()) == (1, BUILTIN + FROZEN)
    assert "no file was changed" in stdout


@pytest.mark.parametrize(
    "arguments", [[], ["check"], ["check", "a.py", "--jobs", "0"], ["check", "a.py", "--timeout", "nan"]]
)
def test_invalid_arguments_exit_with_status_2(run_command, arguments):
    with pytest.raises(SystemExit, match="2"):
        run_command(*arguments)


@pytest.mark.parametrize("arguments", ["check --html a.py", "check --save a.py", "view --html a.dy2lab"])
def test_missing_output_path_does_not_overwrite_input(run_command, tmp_path, arguments):
    input_path = tmp_path / arguments.split()[-1]
    input_path.write_text("kept")
    with pytest.raises(SystemExit, match="2"):
        run_command(*arguments.split(), write_file(tmp_path / "b.py", BUILTIN + MATCHING))
    assert input_path.read_text() == "kept"


def test_broken_pipe_prints_no_traceback(tmp_path):
    with subprocess.Popen([*COMMAND, "check", "a.py", "b.py"], cwd=tmp_path, stdout=PIPE, stderr=PIPE) as command:
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == (b"", 141)


def test_version_does_not_import_numpy():
    completed_process = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--version"], capture_output=True, text=True
    )
    assert completed_process.stdout == f"dy2lab {dy2lab.__version__}\n"
    assert "numpy" not in completed_process.stderr


def test_framework_layer_fault_is_located_at_the_case(run_command, tmp_path):
    arguments = '"inputs": [(paddle.ones([2, 2]),)], "input_spec": [paddle.static.InputSpec([3, 3])]'
    file = write_file(
        tmp_path / "net.py", BUILTIN + f'def case():\n    return {{"target": paddle.nn.Linear(2, 2), {arguments}}}'
    )
    [finding] = json.loads(run_command("check", file, "--json")[1])["findings"]
    assert (finding["file"], finding["line"]) == (file, 2)
