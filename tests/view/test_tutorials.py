"""Runs each tutorial in a kernel, and checks its verdicts and findings."""

import html
import re

import nbformat
import pytest
from dy2lab.cli.lab import TUTORIALS_DIRECTORY
from nbclient import NotebookClient

MATCH = ("match",)
PADDLE_TUTORIALS = {  # for each report, its verdict, and the cause and code of its first finding
    "01_first_look": [("diverged", "frozen-value", "self.step += 1"), MATCH],
    "03_type_hints": [MATCH, ("failed", "unsupported-syntax", "moments = Moments(x.mean(), x.std())"), MATCH],
    "06_reshape_and_views": [("diverged", "aliasing", "images[:, :3] = 0"), MATCH],
    "08_vision_model": [("diverged", "aliasing", "images.subtract_(images.mean(axis=[2, 3], keepdim=True))"), MATCH],
    "09_export_a_decoder": [
        ("failed", "unsupported-syntax", "if (token == END_TOKEN).all():"),
        ("match", "predictor", "def forward(self, state):"),
        ("diverged", "frozen-value", "self.temperature *= 1.5"),
    ],
    "10_training": [("diverged", "frozen-value", "return self.head(features) / self.temperature"), MATCH],
}
BUILTIN_TUTORIALS = {
    "02_control_flow": [("diverged", "frozen-value", "rounds = next(counter)"), MATCH],
    "04_input_spec": [("failed", "spec-mismatch", "def forward(self, x, label, temperature):"), MATCH],
    "05_dtypes": [MATCH, ("failed", "spec-mismatch", "def forward(self, x):"), MATCH],
    "07_reading_a_graph": [
        ("diverged", "frozen-value", "return paddle.to_tensor(np.random.randn(4, 6), dtype=x.dtype)"),
        MATCH,
    ],
}
EXPECTED = PADDLE_TUTORIALS | BUILTIN_TUTORIALS


def read_tutorial(name):
    return nbformat.read(TUTORIALS_DIRECTORY / f"{name}.ipynb", as_version=4)


def extract_verdicts(notebook):
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        snapshot = output.get("data", {}).get("text/html", "")
        if verdict := re.search("<b>(match|diverged|failed|not-compared)</b>", snapshot):
            finding = re.search(r"\(([\w-]+)\)</p><pre>(.*?)</pre>", snapshot)
            yield verdict[1], *map(html.unescape, finding.groups() if finding else ())


@pytest.mark.parametrize(
    "name", [*BUILTIN_TUTORIALS, *(pytest.param(name, marks=pytest.mark.paddle) for name in PADDLE_TUTORIALS)]
)
def test_tutorial_produces_the_expected_verdicts(name, tmp_path):
    notebook = read_tutorial(name)
    if name in BUILTIN_TUTORIALS:
        notebook.cells.append(nbformat.v4.new_code_cell("import sys; assert 'paddle' not in sys.modules"))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert list(extract_verdicts(notebook)) == EXPECTED[name]


def test_every_tutorial_is_tested_linked_and_stored_without_outputs():
    names = sorted(path.stem for path in TUTORIALS_DIRECTORY.glob("*.ipynb"))
    assert names == sorted([*EXPECTED, "11_onnx"])  # tests/modes/test_onnx_tutorial.py runs that one
    for name, next_name in zip(names, names[1:]):
        assert f"({next_name}.ipynb)" in read_tutorial(name).cells[-1].source
    assert not any(cell.get("outputs") for name in names for cell in read_tutorial(name).cells)
