"""`export_model` writes files only once they have given the eager results."""

import os
from pathlib import Path

import dy2lab
import numpy as np
import pytest
from dy2lab.core.base.atomic_write import replace_files
from mode_checks import list_findings

SOURCE = """
    import itertools

    SPEC = [InputSpec([None, 4], "float32", "x")]

    class Outputs(nn.Layer):
        def __init__(self):
            super().__init__()
            self.fc, self.dropout = nn.Linear(4, 4), nn.Dropout(0.5)

        def forward(self, x, unused):
            print("forward")
            y = self.dropout(self.fc(x))
            return {"b": nn.functional.softplus(y * 3, threshold=1), "a": [y, y, x + 1, x.shape[0], "label"]}

    class EarlyExit(nn.Layer):
        def __init__(self):
            super().__init__()
            self.steps = nn.LayerList(nn.Linear(4, 4) for _ in range(3))

        def forward(self, x):
            for step in self.steps:
                x = step(x)
                if x.sum() > 0:
                    break
            return x

    class History(nn.Layer):
        def __init__(self):
            super().__init__()
            self.sizes, self.counter = [], itertools.count()

    class Logging(History):
        def forward(self, x):
            self.sizes.append(4)
            return x * 2

    class WarmUp(History):
        def forward(self, x):
            self.sizes.append(4)
            return x * 2 if len(self.sizes) > 1000 else x + 2

    class Counting(History):
        def forward(self, x):
            return x * 2 if next(self.counter) > 1000 else x + 2

    class Halving(nn.Layer):
        def forward(self, x):
            y = x + 2
            if self.training:
                y = y * 0.5
            return y

    class Dropping(nn.Layer):
        def forward(self, x):
            return nn.functional.dropout(x.tile([1, 16]), training=self.training)

    def sort_on_host(x):
        y = x * 2
        return paddle.to_tensor(np.partition(y.numpy(), 1))

    def differentiate(x):
        y = x * 1
        y.stop_gradient = False
        return paddle.grad((y * y).sum(), y)[0]

    def scale(x, *, factor):
        return x * factor
"""


@pytest.fixture
def models(write_model):
    module = write_model(SOURCE)
    module.paddle.seed(0)
    module.x = module.paddle.randn([3, 4])
    return module


@pytest.mark.paddle
@pytest.mark.parametrize("converter", ["dy2lab", "paddle"])
def test_files_take_every_input_and_give_every_output(models, tmp_path, capsys, converter):
    paddle, model, prefix = models.paddle, models.Outputs(), tmp_path / "new/net"
    spec = [*models.SPEC, models.InputSpec([1], "float32")]
    report = dy2lab.export_model(model, prefix, models.x, paddle.ones([1]), input_spec=spec, converter=converter)
    assert (report.verdict, report.converter) == ("match", converter), str(report)
    assert report.files == (f"{prefix}.json", f"{prefix}.pdiparams")
    assert sorted(os.listdir(prefix.parent)) == ["net.json", "net.pdiparams"]
    assert capsys.readouterr().out == "forward\n"
    assert model.training
    assert report.conversions and report.programs
    assert any(step.name == "y" and step.static is not None for step in report.steps)

    model.eval()
    x = paddle.randn([5, 4])
    expected = model(x, None)
    expected = [np.asarray(value) for value in (*expected["a"][:4], expected["b"])]
    (finding,) = report.findings  # oneDNN's softplus ignores the threshold
    assert (finding.fault, finding.fix) == (False, "Add `config.disable_onednn()`.")
    actual = paddle.jit.load(str(prefix))(x, paddle.ones([1]))
    for expected_value, actual_value in zip(expected, actual, strict=True):
        np.testing.assert_allclose(actual_value.numpy(), expected_value, atol=1e-5)


@pytest.mark.paddle
def test_debug_suggests_the_call_that_exports_the_model(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decoder, features, spec = models.EarlyExit(), models.x, models.SPEC
    report = dy2lab.debug(decoder, features, input_spec=spec)
    call = 'dy2lab.export_model(decoder, "exported/model", features, input_spec=spec)'
    assert report.verdict == "failed"
    assert f"`{call}`" in report.notes[0]
    assert eval(call).converter == "dy2lab"
    loaded = models.paddle.jit.load("exported/model")
    for x in (features, -features, features[:1] * 5):
        np.testing.assert_allclose(loaded(x).numpy(), decoder(x).numpy(), atol=1e-5)


@pytest.mark.paddle
def test_repeatable_results_of_train_mode_are_not_replaced_silently(models, tmp_path):
    report = dy2lab.export_model(model := models.Halving(), tmp_path / "net", models.x)
    assert (report.verdict, report.files) == ("diverged", ())
    assert list_findings(report) == [("export", "if self.training:")]
    model.eval()
    assert dy2lab.export_model(model, tmp_path / "net", models.x).verdict == "match"
    assert dy2lab.export_model(models.Dropping(), tmp_path / "net", models.x).verdict == "match"


@pytest.mark.paddle
def test_unsupported_code_is_a_finding_and_older_files_stay(models, tmp_path):
    (output_directory := tmp_path / "out").mkdir()
    (output_directory / "net.json").write_text("older")
    report = dy2lab.export_model(models.sort_on_host, output_directory / "net", models.x)
    assert (report.verdict, report.converter, report.files) == ("failed", "dy2lab", ())
    assert list_findings(report) == [("host-read", "return paddle.to_tensor(np.partition(y.numpy(), 1))")]
    assert report.findings[0].fix and report.conversions
    assert any("Paddle's converter was also tried" in note for note in report.notes)
    assert {path.name: path.read_text() for path in output_directory.iterdir()} == {"net.json": "older"}
    assert "export_model" not in str(dy2lab.debug(models.sort_on_host, models.x))


@pytest.mark.paddle
def test_paddle_converts_what_dy2lab_does_not_support(models, tmp_path):
    (tmp_path / "net.pdiparams").write_text("of an older model")
    report = dy2lab.export_model(models.differentiate, tmp_path / "net", models.x)
    assert (report.verdict, report.converter) == ("match", "paddle"), str(report)
    np.testing.assert_allclose(models.paddle.jit.load(str(tmp_path / "net"))(models.x).numpy(), models.x.numpy() * 2)


@pytest.mark.paddle
@pytest.mark.parametrize(
    "name, converter, expected_verdict, expected_line",
    [
        ("Counting", None, "diverged", "return x * 2 if next(self.counter) > 1000 else x + 2"),
        ("WarmUp", None, "diverged", "self.sizes.append(4)"),
        ("WarmUp", "paddle", "diverged", "self.sizes.append(4)"),
        ("Logging", None, "match", "self.sizes.append(4)"),
    ],
)
def test_python_state_is_a_finding(models, tmp_path, name, converter, expected_verdict, expected_line):
    report = dy2lab.export_model(getattr(models, name)(), tmp_path / "net", models.x, converter=converter)
    assert report.verdict == expected_verdict, str(report)
    assert list_findings(report) == [("frozen-value", expected_line)]
    assert (tmp_path / "net.json").exists() == (expected_verdict == "match")


@pytest.mark.paddle
def test_keyword_only_argument_becomes_a_constant(models, tmp_path):
    assert dy2lab.export_model(models.scale, tmp_path / "net", models.x, kwargs={"factor": 3}).verdict == "match"
    np.testing.assert_allclose(models.paddle.jit.load(str(tmp_path / "net"))(models.x).numpy(), models.x.numpy() * 3)


@pytest.mark.paddle
def test_calls_must_fit_the_signature_and_the_spec(models, tmp_path):
    with pytest.raises(dy2lab.Dy2labError, match="verifies the files on example calls"):
        dy2lab.export_model(models.EarlyExit(), tmp_path / "net", input_spec=models.SPEC)
    report = dy2lab.export_model(models.nn.Tanh(), tmp_path / "net", models.x, input_spec=[models.InputSpec([2, 4])])
    assert (report.verdict, report.findings[0].cause, report.files) == ("failed", "spec-mismatch", ())


@pytest.mark.parametrize(
    "path, options, expected_message",
    [
        ("out/", {}, "`path` must be a path that ends in a file name"),
        (None, {}, "`path` must be a path"),
        ("file/net", {}, "file is not a writable directory"),
        ("directory", {}, "directory.json: it is a directory"),
        ("net", {"converter": "onnx"}, "`converter` must be 'dy2lab' or 'paddle'; got 'onnx'"),
        ("net", {}, "needs a model of real Paddle"),
    ],
)
def test_invalid_argument_is_an_error(tmp_path, monkeypatch, path, options, expected_message):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    Path("directory.json").mkdir()
    with pytest.raises(dy2lab.Dy2labError, match=expected_message):
        dy2lab.export_model(dy2lab.mini.nn.Tanh(), path, dy2lab.mini.ones([2]), **options)


def test_failed_replacement_restores_every_file(tmp_path):
    for name in ("new", "replaced", "removed"):
        (tmp_path / name).write_text(name)
    (tmp_path / "directory").mkdir()  # a file cannot replace it
    sources = {"replaced": "new", "removed": None, "added": "new", "directory": "new"}
    with pytest.raises(dy2lab.Dy2labError, match=r"Cannot write .*directory"):
        replace_files({tmp_path / name: source and tmp_path / source for name, source in sources.items()})
    contents = {path.name: path.is_file() and path.read_text() for path in tmp_path.iterdir()}
    assert contents == {"new": "new", "replaced": "replaced", "removed": "removed", "directory": False}


def test_replaced_file_keeps_its_permissions(tmp_path):
    (source := tmp_path / "source").write_text("new")
    (destination := tmp_path / "net.json").touch(0o600)
    replace_files({destination: source})
    assert (destination.read_text(), destination.stat().st_mode & 0o777) == ("new", 0o600)
