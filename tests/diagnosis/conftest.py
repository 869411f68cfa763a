"""Fixtures of the diagnosis tests."""

import random
import re

import numpy as np
import pytest
from dy2lab.core.diagnosis import advice
from dy2lab.core.orchestration import export_suggestion


@pytest.fixture(autouse=True)
def seed_random_generators(request):
    """Make initial parameters and random calls in the test programs independent of the order of tests."""
    random.seed(0)
    np.random.seed(0)
    if request.node.get_closest_marker("paddle"):
        import paddle

        paddle.seed(0)


@pytest.fixture(autouse=True)
def skip_export_suggestion(monkeypatch):
    """Omit the export that only adds a note to a report with a fault. It has tests of its own."""
    monkeypatch.setattr(export_suggestion, "is_exportable", lambda *_: False)


@pytest.fixture
def has_advice():
    """Return a function that tests whether the fix of a finding contains the template `name` of `advice.py`."""

    def match_template(finding, name):
        pattern = ".+".join(map(re.escape, re.split(r"\{\w+\}", getattr(advice, name))))
        return re.search(pattern, finding.fix) is not None

    return match_template
