"""`dy2lab run` runs a script as `python` does, and `dy2lab export` exports a case."""

import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest

DECODER = """
    import os, sys
    os.environ["FLAGS_call_stack_level"] = "0"
    import paddle
    assert paddle.get_flags("FLAGS_call_stack_level") == {"FLAGS_call_stack_level": 0}

    class Decoder(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.steps = paddle.nn.LayerList(paddle.nn.Linear(4, 4) for _ in range(3))

        def forward(self, x):
            for step in self.steps:
                x = step(x)
                if x.sum() > 0:
                    break
            return x

    def case():
        return {"target": Decoder(), "inputs": [(paddle.ones([2, 4]),)], "mode": "ast"}

    if __name__ == "__main__":
        print("saving")
        paddle.jit.save(Decoder(), sys.argv[1], [paddle.static.InputSpec([None, 4], "float32", "x")])
        sys.exit(0)
"""


@pytest.fixture
def run_python(tmp_path):
    """Return a function that writes `source` to tools/script.py, and runs Python with `arguments`."""

    def run_process(source, *arguments):
        (tmp_path / "tools").mkdir(exist_ok=True)
        (tmp_path / "tools/script.py").write_text(textwrap.dedent(source), encoding="utf-8")
        return subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)

    return run_process


def test_script_has_the_environment_that_python_gives_it(run_python):
    source = """
        import sys, __main__
        print(sys.argv, sys.path[0], __name__, __file__, __spec__, __package__, vars(__main__) is globals())
        print("paddle" in sys.modules)
    """
    arguments = ["tools/script.py", "--export", "-h", "--", "a b"]
    expected, actual = run_python(source, *arguments), run_python(source, "-m", "dy2lab", "run", *arguments)
    assert (actual.returncode, actual.stdout) == (2, expected.stdout)
    assert "called neither `paddle.jit.save` nor a `to_static` function" in actual.stderr


@pytest.mark.parametrize(
    "source, expected_message",
    [
        ("{}['weights']", "tools/script.py raised KeyError: 'weights' (tools/script.py:1)."),
        ("import sys; sys.stderr.close(); sys.exit(3)", "tools/script.py exited with status 3."),
    ],
)
def test_script_that_does_not_finish_is_an_error(run_python, source, expected_message):
    result = run_python(source, "-m", "dy2lab", "run", "tools/script.py")
    assert (result.returncode, result.stderr.splitlines()[-1]) == (2, f"dy2lab: {expected_message}")
    assert "cli/" not in result.stderr


@pytest.mark.parametrize(
    "arguments, expected_message",
    [
        (["missing.py"], "Cannot read missing.py"),
        (["broken.py"], "broken.py cannot be compiled: SyntaxError"),
        (["--inputs", "array.npy", "empty.py"], "array.npy is not an .npz file"),
        (["--inputs", "objects.npz", "empty.py"], "Cannot read objects.npz"),
        (["--inputs", "text.npz", "empty.py"], "The entry 'x' of text.npz must be an array of numbers"),
    ],
)
def test_unreadable_file_is_an_error(run_command, tmp_path, arguments, expected_message):
    (tmp_path / "broken.py").write_text("def")
    (tmp_path / "empty.py").touch()
    np.save("array.npy", np.ones(2))
    np.savez("objects.npz", x=np.array([None]))
    np.savez("text.npz", x=np.array(["a"]))
    status, _, stderr = run_command("run", *arguments)
    assert status == 2
    assert expected_message in stderr


@pytest.mark.paddle
def test_export_option_writes_a_model_that_jit_save_rejects(run_python, tmp_path):
    np.savez(tmp_path / "inputs.npz", x=np.ones((3, 4)))
    options = ["--export", "--inputs", "inputs.npz", "--json", "--save", "reports"]
    result = run_python(DECODER, "-m", "dy2lab", "run", *options, "tools/script.py", "out/net")
    assert result.returncode == 0, result.stderr
    (report,) = json.loads(result.stdout)
    assert (report["converter"], report["files"]) == ("dy2lab", ["out/net.json", "out/net.pdiparams"])
    assert "The inputs are the arrays of inputs.npz." in report["summary"]
    assert result.stderr.count("saving") == 1
    assert (tmp_path / "reports/1-Decoder.dy2lab").is_file()


@pytest.mark.paddle
def test_export_command_writes_the_files_of_a_case(run_command, tmp_path):
    (tmp_path / "decoder.py").write_text(
        textwrap.dedent(DECODER).replace("os.environ[", "dict()[").replace("assert ", "")
    )
    status, stdout, _ = run_command("export", "decoder.py", "out/net")
    assert (status, stdout[:5]) == (0, "MATCH")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["net.json", "net.pdiparams"]
