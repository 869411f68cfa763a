"""`replay`, `view` and `exported=` on files that Paddle 2.6.2 wrote."""

import importlib.util
import shutil
from pathlib import Path

import dy2lab
import numpy as np
import pytest
from dy2lab.cli.main import main
from dy2lab.core.importer import read_program

PREFIX = Path(__file__).with_name("data") / "paddle2"
A, B = np.arange(6, dtype="float32").reshape(2, 3) / 2, np.full((2, 3), 0.5, "float32")


@pytest.fixture
def create_model(load_file):
    return load_file(PREFIX.with_name("make_paddle2.py")).Difference


def debug_files(model, **options):
    import paddle

    return dy2lab.debug(model, paddle.to_tensor(A), paddle.to_tensor(B), exported=PREFIX, **options)


@pytest.mark.paddle
@pytest.mark.parametrize("a, b, factor", [(A, B, 2), (B, A, 1)])
def test_replay_takes_the_inputs_in_order(a, b, factor):
    y = factor * (a - b) @ (np.arange(6).reshape(3, 2) / 4 - 0.5)
    outputs = dy2lab.replay(PREFIX, a, b).outputs
    np.testing.assert_allclose(outputs, [y, np.where(y > 1, y, np.log1p(np.exp(y)))], rtol=1e-6)


@pytest.mark.paddle
def test_view_opens_the_named_file_beside_a_json_file(tmp_path):
    shutil.copy(PREFIX.with_suffix(".pdmodel"), tmp_path / "paddle2.pdmodel")
    shutil.copy(PREFIX.with_name("settle.json"), tmp_path / "paddle2.json")
    assert main(["view", str(tmp_path / "paddle2.pdmodel"), "--html", str(tmp_path / "page.html")]) == 0
    assert (tmp_path / "page.html").is_file()
    assert "pd_op.softplus" in [op.kind for op in read_program(tmp_path / "paddle2.pdmodel").ops]
    assert "pd_op.softplus" not in [op.kind for op in read_program(tmp_path / "paddle2").ops]


@pytest.mark.paddle
def test_files_are_compared_with_the_model(create_model):
    report = debug_files(create_model())
    assert (report.verdict, report.findings) == ("match", ())
    assert not any("another program" in note for note in report.notes)
    assert [finding.cause for finding in debug_files(create_model(threshold=20)).findings] == ["program-mismatch"]
    model = create_model()
    model.fc.weight.set_value(model.fc.weight + 1)
    (finding,) = debug_files(model).findings
    assert finding.cause == "weights" and "`fc.weight`" in finding.message


@pytest.mark.paddle
def test_predictor_runs_the_original_file(create_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = debug_files(create_model(), mode="predictor")
    assert list(tmp_path.iterdir()) == []
    finding = report.findings[0]
    assert (report.verdict, finding.cause) == ("diverged", "predictor-pass")
    assert "softplus" in report.get_source_line(finding.file, finding.line) and "placement_pass" in finding.fix


@pytest.mark.paddle
def test_empty_file_is_rejected(tmp_path):
    (tmp_path / "empty.pdmodel").touch()
    pytest.raises(dy2lab.Dy2labError, dy2lab.replay, tmp_path / "empty", A).match("damaged.*it has no block")


def test_error_names_paddle_if_it_is_missing(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    pytest.raises(dy2lab.Dy2labError, dy2lab.replay, PREFIX.with_suffix(".pdmodel"), A, B).match("Paddle installed")
