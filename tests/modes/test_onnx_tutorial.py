"""Runs the ONNX tutorial, which needs an environment of its own."""

import re

import nbformat
import numpy as np
import pytest
from dy2lab.cli.lab import TUTORIALS_DIRECTORY
from nbclient import NotebookClient

pytestmark = [pytest.mark.paddle, pytest.mark.onnx]


def test_tutorial_goes_from_a_failing_script_to_a_matching_file(tmp_path, load_file):
    import onnxruntime
    import paddle

    notebook = nbformat.read(TUTORIALS_DIRECTORY / "11_onnx.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "\n".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs)
    assert re.findall(r"\b(MATCH|DIVERGED|FAILED)\b", text) == ["FAILED", "MATCH", "DIVERGED", "MATCH", "MATCH"]
    assert re.search(r"dynamic-dim\s+pooled = ", text) and re.search(r"onnx\s+return F.gelu", text)

    frames = np.random.default_rng(0).normal(size=(3, 7, 4)).astype("float32")
    expected = load_file(tmp_path / "export_tagger.py").build_model()(paddle.to_tensor(frames))
    (actual,) = onnxruntime.InferenceSession(tmp_path / "tagger.onnx").run(None, {"frames": frames})
    np.testing.assert_allclose(actual, expected, atol=1e-5)
