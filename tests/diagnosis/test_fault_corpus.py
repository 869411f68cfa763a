"""Models that Paddle misconverts, each with a patch or a corrected counterpart. truth.json is model-labelled."""

import json
import shutil
import subprocess
from pathlib import Path

import dy2lab
import numpy as np
import pytest
from advice_cases import FOLLOWED_BY_COUNTERPART, FOLLOWED_BY_PATCH

pytestmark = pytest.mark.paddle
FAULTS_DIRECTORY = Path(__file__).parent / "faults"
EXPECTED_FINDINGS = json.loads((FAULTS_DIRECTORY / "truth.json").read_text())


def compute_outputs(case, *, is_static):
    """Return the outputs of all calls of `case` as arrays, computed without dy2lab."""
    import paddle

    target = case["target"]
    if is_static:
        target = paddle.jit.to_static(target, input_spec=case["input_spec"], full_graph=True)
    return [np.asarray(leaf) for args in case["inputs"] for leaf in paddle.utils.flatten(target(*args))]


def assert_outputs_close(actual_outputs, expected_outputs):
    for actual, expected in zip(actual_outputs, expected_outputs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", EXPECTED_FINDINGS)
def test_fault_is_found(name, tmp_path, load_file, has_advice):
    expected = EXPECTED_FINDINGS[name]
    path = Path(shutil.copy(FAULTS_DIRECTORY / "cases" / f"{name}.py", tmp_path / "model.py"))
    report = dy2lab.debug(**load_file(path).case(), search_timeout=300 if expected.get("patched") else 0)
    finding = report.findings[0]
    assert (report.verdict, finding.file) == (expected["verdict"], str(path))
    assert (finding.line, finding.cause) == (expected["line"], expected["cause"])
    assert finding.fix and finding.evidence in ("experiment", "recording")
    if advice_name := FOLLOWED_BY_COUNTERPART.get(name) or FOLLOWED_BY_PATCH.get(name):
        assert has_advice(finding, advice_name), finding.fix
    assert finding.patch or not expected.get("patched")
    if finding.patch:
        patched_path = tmp_path / "patched.py"
        subprocess.run(["patch", "-s", "-o", patched_path, path], input=finding.patch, text=True, check=True)
        patched_outputs = compute_outputs(load_file(patched_path).case(), is_static=False)
        assert_outputs_close(compute_outputs(load_file(patched_path).case(), is_static=True), patched_outputs)
        if not expected.get("random"):  # such a patch changes the random generator, and so the eager outputs
            assert_outputs_close(patched_outputs, compute_outputs(load_file(path).case(), is_static=False))


def needs_counterpart(name):
    """Return False if `test_fault_is_found` already checks a correct version of the model: the patched one."""
    return name in FOLLOWED_BY_COUNTERPART or not EXPECTED_FINDINGS[name].get("patched")


@pytest.mark.parametrize("name", list(filter(needs_counterpart, EXPECTED_FINDINGS)))
def test_corrected_model_matches(name, load_file):
    report = dy2lab.debug(**load_file(FAULTS_DIRECTORY / "cases" / f"{name}_fixed.py").case())
    assert (report.verdict, report.findings) == ("match", ())
