"""Offline pages of the reports of real models, on both engines. What they show is checked against the report."""

import importlib
import itertools
import re

import dy2lab
import numpy as np
import pytest
from dy2lab import mini
from playwright.sync_api import expect
from test_page_tabs import open_tab

pytestmark = pytest.mark.browser


def jump_in_loop(x, count):
    for _ in range(count):
        if x.sum() > 5:
            break
        elif x.sum() < 0:
            continue
        else:
            x = x.clip(
                min=0.5,
            )
        x = x * 2
    return x


# A line of `jump_in_loop`, and a pattern of the converted code that must light up, on Paddle and built-in.
HOVER_CASES = [
    (1, r"_jst\.While", r"_jst\.for_loop"),
    (3, r"__break_\d = True", r"_break_\d = True"),
    (5, r"__continue_\d = True", "pass"),
    (6, r"_jst\.IfElse.*< 0", r"_jst\.if_else.*< 0"),
    (8, r"clip.*min=0\.5", r"clip.*min=0\.5"),
]


def test_hovering_a_jump_an_else_or_a_later_line_highlights_its_conversion(open_offline_page, engine):
    api = importlib.import_module("paddle") if engine == "paddle" else mini
    source = open_tab(open_offline_page(dy2lab.debug(jump_in_loop, api.ones([2]), api.to_tensor(2))), "Source")
    for offset, paddle_pattern, builtin_pattern in HOVER_CASES:
        source.locator(f'[data-origin="{jump_in_loop.__code__.co_firstlineno + offset}"]').first.hover()
        highlighted_lines = source.locator(".line[data-highlighted]")
        pattern = re.compile(paddle_pattern if engine == "paddle" else builtin_pattern)
        expect(highlighted_lines.filter(has_text=pattern)).to_have_count(1)
        expect(highlighted_lines.filter(has_text="* 2")).to_have_count(0)


COUNTER = itertools.count(1)


def drift_in_round_71(x):
    for index in range(100):
        if index % 7 == 0:
            x = x.abs()
        x = x + (next(COUNTER) if index == 70 else 0.5)
    return x


def test_graph_opens_at_the_unrolled_iteration_that_differs(open_offline_page):
    report = dy2lab.debug(drift_in_round_71, mini.ones([2]))
    page = open_offline_page(report, "Graph")
    step = next(step for step in report.steps if step.is_mismatch)
    expected_op = [op for op in report.graph.ops if op.kind == "add"][70]
    expect(page.get_by_label("Node")).to_contain_text(f"dygraph{step.dygraph[0]:g}static{step.static[0]:g}")
    expect(page.get_by_label("Node")).to_contain_text(f"Results{expected_op.outputs[0]}:")
    marks = [node.step.status for node in report.graph.diagram.nodes if node.label == "add"]
    assert marks == ["same"] * 70 + ["differs"] * 30


def scale_roots(x):
    root = x.sqrt()
    return root * next(COUNTER)


def test_nan_filter_and_the_finding_move_the_cursor_to_their_elements(open_offline_page):
    x = np.ones((3, 4, 32, 32), "float32")
    x[2, 3, 20, 5], x[1, 2, 7, 9] = -1, 900
    report = dy2lab.debug(scale_roots, mini.to_tensor(x))
    page = open_offline_page(report, "Values", {"budget": 40_000})
    figure, step = page.get_by_role("figure", name="static"), report.steps[report.findings[0].step]
    expected_text = f"[1, 2, 7, 9] = {step.static[1, 2, 7, 9]:g}"
    assert "[1, 2, 7, 9]" in step.note
    expect(figure).to_contain_text(expected_text)
    page.get_by_label("Heat map of static").press("ArrowDown")
    expect(figure).to_contain_text("[1, 2, 8, 9] = ")
    page.locator(".finding-location .location").click()
    expect(figure).to_contain_text(expected_text)
    page.get_by_label("NaN or Inf").check()
    expect(figure).to_contain_text("[2, 3, 20, 5] = NaN")
