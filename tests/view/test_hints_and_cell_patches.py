"""Tests of the evaluation of type hints, and of patches that involve several cells."""

from __future__ import annotations

import dataclasses
import sys

import dy2lab
import pytest
from dy2lab import mini
from dy2lab.core.source.hints import find_removed_hints
from dy2lab.notebook_ext.cells import build_patched_cell
from IPython.core.interactiveshell import InteractiveShell


def annotated(x: mini.Tensor, y: dataclasses.Fild, z: mini.Tensor[3]):
    @dataclasses.dataclass
    class Pair:
        first: int

    return x


def test_hints_are_evaluated_and_class_fields_are_marked():
    hints = find_removed_hints(annotated, include_class_bodies=True)
    assert [hint.error.partition(":")[0] for hint in hints] == ["", "AttributeError", "TypeError", ""]
    assert [hint.is_class_field for hint in hints] == [False, False, False, True]


@pytest.mark.browser
@pytest.mark.paddle
def test_page_shows_the_errors_of_hints_and_the_fields_that_paddle_deletes(open_offline_page):
    import paddle
    from playwright.sync_api import expect

    report = dy2lab.debug(annotated, *[paddle.ones([2])] * 3)
    page = open_offline_page(report, "Type hints")
    _, attribute_hint, subscript_hint, _ = report.conversions[0].removed_hints
    expected_texts = ["harmless", attribute_hint.error, subscript_hint.error, "deletes the field first"]
    expect(page.locator(".hints tbody td:last-child")).to_contain_text(expected_texts)
    assert attribute_hint.error and subscript_hint.error


def test_patches_of_two_cells_apply_together_and_keep_an_alias(tmp_path, monkeypatch, request):
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    request.addfinalizer(InteractiveShell.clear_instance)

    def run_cells(*cells):
        return [shell.run_cell(cell, store_history=True).result for cell in cells][-1]

    debug_cell = "dy2lab.debug(outer, paddle.ones([2]))"
    report = run_cells(
        "import dy2lab\nfrom dy2lab import mini as paddle",
        "import random\ndef inner(x):\n    return x + random.random()",
        "def outer(x):\n    y = x * random.random()\n    return inner(x), y",
        debug_cell,
    )
    patched_cells = [build_patched_cell(shell, report, finding) for finding in report.findings]
    assert len(set(patched_cells)) == 2 and run_cells(*patched_cells, debug_cell).verdict == "match"
