"""The Values tab, driven in Chromium on an offline page. What it shows is checked against NumPy."""

import dataclasses
import re

import ml_dtypes
import numpy as np
import pytest
from dy2lab.core.analysis.comparison import compare_arrays
from dy2lab.core.report.model import Steps
from playwright.sync_api import expect
from view_samples import make_report, make_steps, make_warmup_report

pytestmark = pytest.mark.browser


def make_pair_report(*pairs):
    return make_report(steps=make_steps([(5, f"v{i}", 0, *pair) for i, pair in enumerate(pairs)]))


def get_figure(page, name):
    return page.get_by_role("figure", name=name, exact=True)


VALUE_CASES = [  # dygraph, static, and text in the figures of dygraph, static and their difference
    (np.array(1.5, "float32"), np.array(2.0, "float32"), "1.5", "2", "0.5"),
    (np.zeros((0, 3)), np.ones((2, 3)), "The tensor is empty", "[0, 0] = 1", None),
    (np.array([True, False]), np.array([True, True]), "[1] = False", "[1] = True", "[1] = 1"),
    (np.array([1, 2.5], ml_dtypes.bfloat16), np.array([1, 3], ml_dtypes.bfloat16), "= 2.5", "= 3", "= 0.5"),
    (np.array([1, 2.5], "float16"), np.array([1, 3], "float64"), "= 2.5", "= 3", "= 0.5"),
    (np.array([0, 1 + 2j], "complex64"), np.array([0, 1 - 2j], "complex64"), "= 1+2j", "= 1-2j", "= 0-4j"),
    (np.array([0, 2**62]), np.array([0, 2**62 + 1]), f"= {2**62}", f"= {2**62 + 1}", "[1] = 1"),
    (np.array([3, 200], "uint8"), np.array([3, 100], "uint8"), "= 200", "= 100", "= -100"),
    (np.array([1, np.inf, 3]), np.array([9, np.inf, np.nan]), "1 Inf", "1 NaN", "[2] = NaN"),
    (np.ones((2, 3)), np.ones((3, 2, 2)), "[0, 0] = 1", "[0, 0, 0] = 1", None),
    (np.arange(9000.0), np.r_[np.arange(8999.0), 0], "[8999] = 8999", "[8999] = 0", "= -8999"),
    ("'train'", None, "'train'", "did not run", None),
]


def test_every_value_type_is_displayed(open_offline_page):
    page = open_offline_page(make_pair_report(*(case[:2] for case in VALUE_CASES)), "Values")
    for index, (_, _, *texts) in enumerate(VALUE_CASES):
        expect(page.get_by_label("Selected step").locator("h3")).to_have_text(f"v{index}")
        for name, text in zip(("dygraph", "static", "difference"), texts):
            expect(get_figure(page, name)).to_contain_text(text) if text else expect(
                get_figure(page, name)
            ).to_have_count(0)
        page.get_by_role("grid").press("ArrowDown")


def test_controls_select_slices_of_an_nd_tensor(open_offline_page):
    eager = np.arange(2 * 3 * 200 * 5, dtype="float32").reshape(2, 3, 200, 5)
    static = eager.copy()
    static[1, 2, 150, 3] = -1
    report = make_pair_report((eager, static))
    page = open_offline_page(report, "Values")

    def expect_cursor_at(*index):
        expect(get_figure(page, "static")).to_contain_text(f"{list(index)} = {static[index]:g}")

    expect_cursor_at(1, 2, 150, 3)
    expect(get_figure(page, "difference")).to_contain_text("1 of 6,000 elements")
    expect(page.get_by_label("Histogram")).to_have_count(2)
    page.get_by_role("slider", name="axis 1").fill("0")
    expect_cursor_at(1, 0, 150, 3)
    page.get_by_role("slider", name="axis 2").fill("7")
    expect_cursor_at(1, 0, 7, 3)
    page.get_by_label("rows").select_option("3")
    page.get_by_label("columns").select_option("1")
    page.get_by_label("Heat map of static").click(position={"x": 2, "y": 2})
    expect_cursor_at(1, 0, 7, 0)
    page.get_by_label("Heat map of static").press("ArrowRight")
    expect_cursor_at(1, 1, 7, 0)
    numbers = page.get_by_label("Numbers of static").locator("td")
    expect(numbers).to_have_text([f"{number:g}" for number in static[1, :, 7, :].T.flat])
    page.get_by_role("button", name="Jump to worst").click()
    expect_cursor_at(1, 2, 150, 3)

    for name, expected in (("static", static), ("difference", static - eager)):
        page.get_by_label(f"Copy the expression for {name}").click()
        np.testing.assert_array_equal(
            eval(page.evaluate("navigator.clipboard.readText()"), {"report": report}), expected
        )


def test_sliders_move_through_calls_and_iterations(open_offline_page):
    rows = [(5, "h", call, np.array(10 * call + i), np.array(0)) for call in (0, 1, 2) for i in range(4)]
    page = open_offline_page(make_report(steps=make_steps(rows)), "Values")
    page.get_by_role("slider", name="execution").fill("4")
    expect(get_figure(page, "dygraph").locator(".scalar")).to_have_text("3")
    page.get_by_role("slider", name="call").fill("3")
    expect(get_figure(page, "dygraph").locator(".scalar")).to_have_text("23")


def test_table_and_plot_handle_100_000_steps(open_offline_page):
    same, differing, non_finite = make_pair_report(
        *((np.array(1.0), np.array(other)) for other in (1.0, 2.0, np.nan))
    ).steps
    step_by_index = {80_000: differing, 90_000: non_finite}
    steps = Steps(dataclasses.replace(step_by_index.get(index, same), index=index) for index in range(100_000))
    page = open_offline_page(make_report(steps=steps), "Values")
    selected, count = page.get_by_role("row", selected=True), page.get_by_role("status")
    expect(selected).to_contain_text("80000")
    assert page.get_by_role("grid").get_by_role("row").count() < 30
    page.locator(".steps").evaluate("box => box.scrollTop = box.scrollHeight")
    expect(page.get_by_role("row").filter(has_text="99999")).to_be_in_viewport()

    page.get_by_label("NaN or Inf").check()
    expect(selected).to_contain_text("90000")
    page.get_by_label("NaN or Inf").uncheck()
    page.get_by_label("differences").check()
    expect(count).to_have_text("2 of 100,000 steps")
    page.get_by_label("Filter the steps").fill("v1")
    expect(count).to_have_text("1 of 100,000 steps")

    bars = page.locator('.plot path[data-mark="differs"]').bounding_box()
    assert bars["height"] > 5 * page.locator('.plot path[data-mark="same"]').bounding_box()["height"]
    page.mouse.click(bars["x"] + 1, bars["y"] + 10)
    expect(selected).to_contain_text("80000")


def test_budget_crops_large_tensors_around_the_maximum_error(open_offline_page):
    eager = np.random.default_rng(0).random((4, 64, 64, 64), "float32")
    static = eager.copy()
    static[3, 40, 60, 2] = 7
    page = open_offline_page(make_pair_report((eager, static)), "Values", {"budget": 200_000})
    expect(get_figure(page, "static")).to_contain_text("[3, 40, 60, 2] = 7")
    expect(get_figure(page, "difference")).to_contain_text("1 of 1,048,576 elements")
    expect(page.locator("footer")).to_have_text(re.compile("source code and tensor values.*cropped"))


def test_page_without_values_reports_the_omission(open_offline_page):
    page = open_offline_page(make_warmup_report(), "Values", {"values": False})
    expect(get_figure(page, "static")).to_contain_text("left out")
    expect(page.locator("footer")).to_contain_text("Values were left out")


def test_cursor_and_crop_are_at_the_element_that_the_comparison_names(open_offline_page):
    eager = np.ones((8, 64, 64), "float32")
    eager[0] = 4000
    static = eager.copy()
    static[0] += 0.25  # within the tolerance
    static[7, 60, 3] = 1.125
    assert "at [7, 60, 3]" in compare_arrays(eager, static).note
    page = open_offline_page(make_pair_report((eager, static)), "Values", {"budget": 40_000})
    expect(get_figure(page, "static")).to_contain_text("[7, 60, 3] = 1.125")
    expect(get_figure(page, "difference")).to_contain_text("The worst is at [7, 60, 3]")
    page.get_by_label("Heat map of static").press("ArrowRight")
    expect(get_figure(page, "static")).to_contain_text("[7, 60, 4] = 1")
    page.get_by_role("row", selected=True).click()
    expect(get_figure(page, "static")).to_contain_text("[7, 60, 3] = 1.125")


def test_large_integers_nan_and_complex_tensors_are_exact_and_cropped(open_offline_page):
    integers, with_nan = np.array([2**60 + 127, 2**60]), np.ones((4, 8, 64, 64), "float32")
    with_nan[3, 5, 40, 2] = np.nan
    complex_values = np.ones((600, 600), "complex128")
    pairs = (integers, integers + [2, 119]), (with_nan, with_nan), (complex_values, complex_values * 2)
    page = open_offline_page(make_pair_report(*pairs), "Values", {"budget": 200_000})
    for text in ("by at most 119. The worst is at [1]", "[3, 5, 40, 2] = NaN", "[0, 0] = 2+0j"):
        expect(page.get_by_label("Selected step")).to_contain_text(text)
        page.get_by_role("grid").press("ArrowDown")


def test_sliders_distinguish_subscripts_from_ordinals_and_numbers_keep_their_digits(open_offline_page):
    eager = np.zeros((3, 2, 2))
    rows = [(5, "h", call, eager, eager + 293826.94) for call in (0, 1)]
    page = open_offline_page(make_report(steps=make_steps(rows)), "Values")
    expect(page.locator(".slider")).to_have_text(["call1 of 2", "axis 0[0] in 0…2"])
    expect(get_figure(page, "static")).to_contain_text("[0, 0, 0] = 293826.94")
    expect(get_figure(page, "difference")).to_contain_text("by at most 293827")
