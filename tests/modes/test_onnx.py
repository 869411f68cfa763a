"""The ONNX stage, against real paddle2onnx and onnxruntime."""

import importlib.util
import sys
from pathlib import Path

import dy2lab
import numpy as np
import pytest
from dy2lab import Dy2labError
from mode_checks import collect_op_lines, list_findings

paddle = pytest.importorskip("paddle")
models = pytest.importorskip("onnx_models")
pytestmark = [pytest.mark.paddle, pytest.mark.filterwarnings("ignore::UserWarning")]

SPEC = [paddle.static.InputSpec([None, 4], "float32")]
GELU_LINE = "hidden = F.gelu(paddle.concat([second, first], axis=1) * 3, approximate=self.approximate)"


def create_batch(width=4):
    return paddle.to_tensor(np.random.default_rng(0).normal(size=(16, width)).astype("float32"))


def create_block(seed=0, **options):
    paddle.seed(seed)
    return models.Block(**options)


@pytest.fixture
def write_onnx(tmp_path_factory):
    def write(model, spec=SPEC):
        import paddle2onnx

        prefix = str(tmp_path_factory.mktemp("onnx") / "model")
        paddle.jit.save(paddle.jit.to_static(model, spec, full_graph=True), prefix)
        paddle2onnx.export(f"{prefix}.json", f"{prefix}.pdiparams", f"{prefix}.onnx", 13, optimize_tool=None)
        return Path(f"{prefix}.onnx")

    return write


@pytest.mark.onnx
def test_correct_model_matches_at_other_sizes():
    report = dy2lab.debug(create_block(), create_batch(), input_spec=SPEC, mode="onnx")
    assert (report.verdict, report.findings) == ("match", ())
    assert "agrees in onnxruntime" in report.summary and "other sizes" in report.summary


@pytest.mark.onnx
@pytest.mark.parametrize("is_own_file", [False, True])
def test_op_with_other_values_is_shown_side_by_side(write_onnx, is_own_file):
    model, x = create_block(approximate=True), create_batch()
    options = {"exported": write_onnx(create_block(approximate=True))} if is_own_file else {"mode": "onnx"}
    report = dy2lab.debug(model, x, **options)
    assert (report.mode, report.verdict, list_findings(report)) == ("onnx", "diverged", [("onnx", GELU_LINE)])
    step, gelu_input = report.steps[report.findings[0].step], paddle.roll(model.fc(x), 4, axis=1) * 3
    assert (step.name, step.line, step.status) == ("gelu(...)", report.findings[0].line, "differs")
    assert [step.index for step in report.steps] == list(range(len(report.steps)))
    for actual, approximate in ((step.dygraph, True), (step.static, False)):
        np.testing.assert_allclose(actual, paddle.nn.functional.gelu(gelu_input, approximate), atol=1e-5)


@pytest.mark.onnx
@pytest.mark.parametrize(
    "create_target, expected_verdict, expected_line, expected_text",
    [
        (
            lambda: create_block(beta=2),
            "failed",
            'return {"scores": scores, "rates": F.softplus(scores, beta=self.beta)}',
            "cannot convert `softplus`.\n[OP: pd_op.softplus] Only support",
        ),
        (lambda: models.kthvalue_in_branch, "failed", "y = paddle.kthvalue(x, 2)[0]", "cannot convert `kthvalue`"),
        (lambda: models.gelu_in_branch, "diverged", "y = F.gelu(y, approximate=True) * 2", "`gelu` gives other"),
        (lambda: models.double_until_large, "failed", "while x.sum() < 100:", "`while` fails in onnxruntime"),
    ],
    ids=["unsupported-attribute", "untaken-branch", "taken-branch", "loop"],
)
def test_fault_is_found_at_its_line(create_target, expected_verdict, expected_line, expected_text):
    report = dy2lab.debug(create_target(), create_batch(), mode="onnx")
    assert (report.verdict, list_findings(report)) == (expected_verdict, [("onnx", expected_line)])
    assert expected_text in report.findings[0].message and expected_line in collect_op_lines(report)


@pytest.mark.onnx
def test_own_file_matches_and_is_not_modified(write_onnx):
    path = write_onnx(create_block())
    content = path.read_bytes()
    report = dy2lab.debug(create_block(), create_batch(), exported=path)
    assert (report.verdict, path.read_bytes()) == ("match", content) and "other sizes" in report.summary
    path = write_onnx(models.subtract_in_order, [paddle.static.InputSpec([None, 4]) for _ in range(2)])
    assert dy2lab.debug(models.subtract_in_order, create_batch(), create_batch() * 3, exported=path).verdict == "match"


@pytest.mark.onnx
def test_own_file_is_checked_where_paddle_cannot_export(write_onnx):
    assert dy2lab.debug(models.scale_on_host, create_batch(), exported=write_onnx(models.double)).verdict == "match"
    report = dy2lab.debug(models.scale_on_host, create_batch(), exported=write_onnx(models.triple))
    assert (report.verdict, report.findings[0].cause) == ("diverged", "program-mismatch")
    assert report.summary.endswith("The first stage that differs is ONNX.")


@pytest.mark.onnx
def test_own_file_with_other_weights_or_settings(write_onnx):
    path, model = write_onnx(create_block()), create_block()
    model.head.weight.set_value(model.head.weight * 2)
    report = dy2lab.debug(model, create_batch(), exported=path)
    assert list_findings(report) == [("weights", "scores = self.head(hidden)")]
    assert "1 of 4 parameters and buffers: `head.weight`." in report.findings[0].message
    report = dy2lab.debug(create_block(slope=0.3), create_batch(), exported=path)
    assert list_findings(report) == [("program-mismatch", "hidden = F.leaky_relu(hidden - 0.5, self.slope)")]


@pytest.mark.onnx
def test_invalid_file_is_rejected(write_onnx, tmp_path):
    path = write_onnx(create_block())
    (tmp_path / "cut.onnx").write_bytes(path.read_bytes()[:300])
    (tmp_path / "empty.onnx").touch()
    for expected_text, target, args, options in [
        ("another model.*no tensor of the size", create_block(width=6), [create_batch()], {"exported": path}),
        ("another model.*it returns", models.double, [create_batch()], {"exported": path}),
        ("another model.*do not fit", models.double, [create_batch(5)], {"exported": path}),
        ("another model.*takes the tensors", models.subtract_in_order, [create_batch(5)] * 2, {"exported": path}),
        ("damaged", models.double, [create_batch()], {"exported": tmp_path / "cut.onnx"}),
        ("damaged", models.double, [create_batch()], {"exported": tmp_path / "empty.onnx"}),
        ("no ONNX file", models.double, [create_batch()], {"exported": tmp_path / "none.onnx"}),
        ("not with 'predictor'", models.double, [create_batch()], {"exported": path, "mode": "predictor"}),
    ]:
        with pytest.raises(Dy2labError, match=expected_text):
            dy2lab.debug(target, *args, **options)


@pytest.mark.parametrize("options", [{"mode": "onnx"}, {"exported": "model.onnx"}])
def test_missing_extra_is_named(monkeypatch, options):
    if importlib.util.find_spec("onnxruntime"):
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    expected_text = "Python 3.12 or older" if sys.version_info >= (3, 13) else "needs .*onnxruntime.*`onnx` extra"
    with pytest.raises(Dy2labError, match=expected_text):
        dy2lab.debug(models.double, create_batch(), **options)
