"""Renaming variables, adding decorators and adding harmless calls change neither the line nor the cause.

A seeded sample of the fault corpus runs. `DY2LAB_RESTYLE_SEED` selects other edits, and runs the whole corpus.
"""

import json
import os
import random
from pathlib import Path

import dy2lab
import pytest
from restyling import restyle_source

pytestmark = pytest.mark.paddle
FAULTS_DIRECTORY = Path(__file__).parent / "faults"
EXPECTED_FINDINGS = json.loads((FAULTS_DIRECTORY / "truth.json").read_text())
SEED = os.environ.get("DY2LAB_RESTYLE_SEED")


def sample_case_names():
    """Return one case for each cause."""
    names = random.Random(0).sample(sorted(EXPECTED_FINDINGS), len(EXPECTED_FINDINGS))
    return sorted({EXPECTED_FINDINGS[name]["cause"]: name for name in names}.values())


@pytest.mark.parametrize("name", EXPECTED_FINDINGS if SEED else sample_case_names())
def test_restyled_fault_has_same_line_and_cause(name, tmp_path, load_file):
    expected, path = EXPECTED_FINDINGS[name], tmp_path / "model.py"
    source = (FAULTS_DIRECTORY / "cases" / f"{name}.py").read_text()
    restyled_source, expected_line = restyle_source(source, expected["line"], random.Random(f"{SEED}{name}"))
    path.write_text(restyled_source)
    report = dy2lab.debug(**load_file(path).case(), search_timeout=0)
    actual = report.verdict, report.findings[0].line, report.findings[0].cause
    assert actual == (expected["verdict"], expected_line, expected["cause"]), str(report)
