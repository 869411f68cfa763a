"""The header and the Source, Type hints and Graph tabs, driven in Chromium on an offline page."""

import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from dy2lab.core.ir.graph import Op
from dy2lab.core.report.model import Finding, Source, StageResult
from dy2lab.core.report.wording import describe_evidence
from dy2lab.notebook_ext.display import DisplayableGraph
from playwright.sync_api import expect
from view_samples import (
    FILE,
    PATCH,
    TEXT,
    make_chain_program,
    make_report,
    make_seven_findings_report,
    make_steps,
    make_warmup_program,
    make_warmup_report,
    make_watch_report,
)

pytestmark = pytest.mark.browser

TABS = ["Source", "Type hints", "Graph", "Values"]


def open_tab(page, tab):
    page.get_by_role("tab", name=tab).click()
    return page.get_by_role("tabpanel", name=tab)


def get_current_line(panel):
    return panel.locator('.line[aria-current="true"] .number').first


def test_first_finding_is_selected_initially(open_offline_page):
    page = open_offline_page(make_warmup_report())
    expect(page.get_by_role("tab")).to_have_text(TABS)
    expect(page.locator(".verdict")).to_contain_text("diverged")
    expect(page.locator(".message code")).to_have_text("self.step")
    expect(page.get_by_label("Evidence").get_by_role("listitem")).to_have_count(2)
    expect(get_current_line(page)).to_have_text("4")
    expect(page.get_by_text("Traceback: all of it")).to_be_hidden()
    page.get_by_text("Full error").click()
    expect(page.get_by_text("Traceback: all of it")).to_be_visible()
    page.get_by_role("button", name="Copy patch").click()
    assert page.evaluate("navigator.clipboard.readText()") == PATCH


def test_additional_findings_expand_on_click(open_offline_page):
    findings = tuple(Finding(FILE, line, "graph-break", f"Break {line}.", fault=False) for line in range(4, 11))
    page = open_offline_page(dataclasses.replace(make_warmup_report(), findings=findings))
    page.get_by_role("button", name="Show 3 more findings").click()
    page.get_by_role("button", name="Break 10.").click()
    expect(page.locator(".message")).to_have_text("Break 10.")
    expect(get_current_line(page)).to_have_text("10")


def test_tabs_share_the_selection(open_offline_page):
    page = open_offline_page(make_warmup_report())
    page.get_by_label("Evidence").get_by_role("button", name="line 7").click()
    expect(get_current_line(open_tab(page, "Type hints"))).to_have_text("7")
    expect(open_tab(page, "Values").get_by_role("row", selected=True)).to_contain_text("h = h * self.step")
    graph = open_tab(page, "Graph")
    expect(graph.locator('.box[aria-current="true"]')).to_contain_text("scale")

    graph.get_by_role("button", name="matmul").click()
    expect(get_current_line(open_tab(page, "Source"))).to_have_text("5")
    values = open_tab(page, "Values")
    expect(values.get_by_role("row", selected=True)).to_contain_text("h = self.fc(x)")

    values.get_by_role("row").filter(has_text="self.step += 1").first.click()
    source = open_tab(page, "Source")
    expect(get_current_line(source)).to_have_text("4")
    source.get_by_role("button", name="Line 9").first.click()
    expect(open_tab(page, "Graph").get_by_label("Node").locator("h3")).to_have_text("neg")
    expect(open_tab(page, "Values")).to_contain_text("No value was recorded on line 9")
    expect(page.get_by_label("Selected step")).to_contain_text("line 7")


def test_source_shows_each_pass_that_changed_something(open_offline_page):
    source = open_tab(open_offline_page(make_warmup_report()), "Source")
    passes = source.get_by_role("group", name="Pass").get_by_role("button")
    expect(passes).to_have_text(["All passes", "TypeHint", "IfElse"])
    expect(source.locator('[data-token="keyword"]').first).to_have_text("def")
    expect(source.locator('[data-origin="5"] .sign')).to_have_attribute("aria-label", "same")
    expect(source.locator('[data-origin="7"] .sign')).to_have_attribute("aria-label", "differs")

    source.locator('[data-origin="6"]').first.hover()
    expect(source.locator("[data-highlighted] code")).to_contain_text(["if h.sum() > 0:", "_jst.IfElse"])

    passes.nth(1).click()
    expect(source).to_contain_text("Removes annotations")
    expect(source.locator("del")).to_have_text([": Tensor", "-> 'Scores'"])
    source.get_by_role("button", name="Unified").click()
    expect(source.locator(".unified .line")).to_have_count(9)
    expect(source.locator(".unified [data-change=added] code")).to_have_text("def forward(self, x):")


def test_unconverted_file_shows_executed_function(open_offline_page):
    report = dataclasses.replace(make_warmup_report(), conversions=(), sources={FILE: Source("warmup.py", TEXT, (9,))})
    source = open_tab(open_offline_page(report), "Source")
    expect(source.locator(".line")).to_have_count(9)
    expect(source.locator(".line").first).to_contain_text("2 lines left out")
    expect(source.locator('[data-origin="9"] .sign')).to_have_attribute("aria-label", "never ran")


def test_a_long_file_opens_at_its_first_recorded_line(open_offline_page):
    steps = make_steps([(105, "h", 0, "'a'", "'a'")])
    report = make_report(steps=steps, sources={FILE: Source("warmup.py", "def forward(h):\n" + "    pass\n" * 110)})
    expect(open_offline_page(report).locator('[data-origin="105"]')).to_be_in_viewport()


def test_sot_marks_the_lines_that_ran_statically(open_offline_page):
    source = open_tab(
        open_offline_page(dataclasses.replace(make_warmup_report(), mode="sot", conversions=())), "Source"
    )
    expect(source.locator('.line:has([aria-label="ran statically"]) .number')).to_have_text(["5", "6", "9"])


def test_hints_are_struck_through_in_place(open_offline_page):
    hints = open_tab(open_offline_page(make_warmup_report()), "Type hints")
    expect(hints.locator(".line del")).to_have_text(["Tensor", '"Scores"'])
    expect(hints.locator("tbody tr")).to_have_text([re.compile("argument.*harmless"), re.compile("return.*would fail")])


def test_graph_collapses_groups_and_shows_node_details(open_offline_page):
    graph = open_tab(open_offline_page(make_warmup_report()), "Graph")
    expect(graph.locator(".type").filter(has_text="float32[?, 4]")).to_be_visible()
    expect(graph.locator('.box[data-mark="differs"]')).to_contain_text("scale")
    graph.get_by_role("button", name="Go to the first op that differs").click()
    for text in ("h = h * self.step", "h ≠ differs", "bias", "0 … 58", "0 … 29"):
        expect(graph.get_by_label("Node")).to_contain_text(text)
    graph.get_by_role("button", name="if, line 6").click()
    expect(graph.get_by_role("button", name="neg")).to_have_count(0)
    expect(graph.locator('.box[data-mark="differs"]')).to_contain_text("if, line 6")
    graph.get_by_role("button", name="if, line 6").press("Enter")
    expect(graph.get_by_role("button", name="neg")).to_have_count(1)


def test_the_graph_pans_zooms_and_downloads(open_offline_page):
    page = open_offline_page(make_warmup_report(), "Graph")
    node = page.get_by_role("button", name="matmul")
    before = node.bounding_box()
    page.mouse.move(before["x"] + 5, before["y"] + 5)
    page.mouse.down()
    page.mouse.move(before["x"] + 65, before["y"] + 45, steps=3)
    page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=2)
    expect(node).to_have_attribute("aria-current", "false")
    page.get_by_role("button", name="Zoom in").click()
    assert node.bounding_box()["width"] == pytest.approx(before["width"] * 1.25, abs=2)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download SVG").click()
    svg_root = ElementTree.parse(download.value.path()).getroot()
    assert "greater_than" in "".join(svg_root.itertext())


@pytest.mark.parametrize("get_layer", [lambda i: "", lambda i: f"blocks.{i // 10}.act"], ids=["flat", "layers"])
def test_search_expands_only_the_ancestors_of_the_match(open_offline_page, get_layer):
    program = make_chain_program(10_000, get_layer)
    program.body.ops[7654].kind = "needle"
    page = open_offline_page(DisplayableGraph([program]))
    expect(page.get_by_role("tab")).to_have_text(["Graph"])
    page.get_by_label("Search the graph").fill("needle")
    page.get_by_label("Search the graph").press("Enter")
    expect(page.get_by_role("button", name="needle")).to_be_in_viewport()
    expect(page.get_by_role("status")).to_contain_text("1 of 1")
    assert page.locator(".box").count() <= 300


def test_empty_report_shows_an_empty_state_in_every_tab(open_offline_page):
    page = open_offline_page(make_report(verdict="failed", findings=(Finding("gone.py", 0, "crash", "It crashed."),)))
    for tab in TABS:
        expect(open_tab(page, tab).locator(".empty")).to_contain_text("No ")


def test_page_escapes_html(open_offline_page):
    markup = '</script><img src=x id="made"><!--'
    report, program = make_warmup_report(), make_warmup_program()
    program.body.ops.append(Op(markup[:20], [], [], {markup: markup}))
    finding = dataclasses.replace(report.findings[0], message=f"`{markup}` {markup}", patch=markup, detail=markup)
    sources = {FILE: Source(markup, TEXT.replace("a Python int", markup))}
    changes = dict(target=markup, findings=(finding,), sources=sources, programs=(program,), conversions=())
    page = open_offline_page(dataclasses.replace(report, **changes))
    expect(page.locator(".title")).to_have_text(markup)
    for tab, expected_text in (("Source", markup), ("Graph", markup[:20]), ("Values", markup)):
        expect(open_tab(page, tab)).to_contain_text(expected_text)
    assert page.locator("img").count() == 0


def test_keyboard_selects_tabs_and_lines(open_offline_page):
    page = open_offline_page(make_warmup_report())
    page.get_by_role("region", name="Source code").press("ArrowDown")
    expect(get_current_line(page)).to_have_text("5")
    page.get_by_role("tab", name="Source").press("ArrowLeft")
    expect(page.get_by_role("tab", name="Values", selected=True)).to_be_focused()
    page.get_by_role("grid").press("End")
    expect(page.get_by_role("row", selected=True)).to_have_attribute("aria-rowindex", "7")


def test_page_fits_a_narrow_window_and_follows_the_theme(open_offline_page):
    page = open_offline_page(make_warmup_report(), width=380, color_scheme="dark")
    expect(page.get_by_role("button", name="Unified")).to_have_attribute("aria-pressed", "true")
    for tab, content in zip(TABS, (".line", ".line", ".box", "figure")):
        expect(open_tab(page, tab).locator(content).first).to_be_attached()
        assert page.locator(".dy2lab").evaluate("view => view.scrollWidth") <= 380
    expect(page.locator(".dy2lab")).to_have_css("background-color", "rgb(24, 28, 34)")
    page.get_by_role("button", name="Switch theme").click()
    expect(page.locator(".dy2lab")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_node_panel_links_to_its_step_and_its_line(open_offline_page):
    page = open_offline_page(make_warmup_report(), "Graph")
    page.get_by_role("button", name="scale").click()
    page.get_by_role("button", name="Show values").click()
    expect(page.get_by_role("row", selected=True)).to_contain_text(re.compile(r"^5.*h = h \* self.step"))
    open_tab(page, "Graph").get_by_label("Node").get_by_role("button", name="line 7").click()
    expect(get_current_line(page.get_by_role("tabpanel", name="Source"))).to_have_text("7")


def test_failed_load_can_be_retried(open_offline_page):
    page = open_offline_page(make_warmup_report())
    embedded_steps = page.locator("#dy2lab-steps")
    original_text = embedded_steps.text_content()
    embedded_steps.evaluate("element => element.textContent = '?'")
    values = open_tab(page, "Values")
    expect(values.get_by_role("alert")).to_be_visible()
    embedded_steps.evaluate("(element, text) => element.textContent = text", original_text)
    values.get_by_role("button", name="Retry").click()
    expect(values.get_by_role("row", selected=True)).to_contain_text("self.step += 1")


def test_expanding_a_group_keeps_the_zoom(open_offline_page):
    page = open_offline_page(make_report(programs=(make_chain_program(100),)), "Graph")
    expect(page.get_by_label("Program graph")).to_be_visible()
    page.get_by_label("Zoom out").click()
    drawing = page.get_by_label("Program graph").locator("> g")
    scale = drawing.get_attribute("transform").partition("scale")[2]
    page.get_by_role("button", name="1 to 25, 25 ops").press("Enter")
    expect(page.get_by_role("button", name="1 to 25, 25 ops")).to_have_attribute("aria-expanded", "true")
    assert drawing.get_attribute("transform").endswith(scale)


def test_graph_of_files_with_other_weights_marks_only_the_line_of_the_finding(open_offline_page):
    steps = make_steps([(5, "h", 0, np.ones(2), np.ones(2)), (10, "output", 0, np.ones(2), np.zeros(2))])
    findings = (Finding(FILE, 5, "weights", "The files hold other weights."),)
    page = open_offline_page(make_report(steps=steps, findings=findings, programs=(make_warmup_program(),)), "Graph")
    expect(page.get_by_role("button", name="matmul")).to_have_attribute("data-mark", "differs")
    expect(page.locator('.box[data-mark="same"]')).to_have_count(0)


def test_keyboard_focus_survives_a_toggle_and_follows_the_program(open_offline_page):
    page = open_offline_page(make_report(programs=(make_chain_program(100),)), "Graph")
    group = page.get_by_role("button", name="1 to 25, 25 ops")
    group.press("Enter")
    expect(group).to_have_attribute("aria-expanded", "true")
    expect(group).to_be_focused()
    for _ in range(26):
        page.keyboard.press("Tab")
    next_group = page.get_by_role("button", name="26 to 50, 25 ops")
    expect(next_group).to_be_focused()
    expect(next_group).to_be_in_viewport()


def test_search_ignores_the_spaces_in_a_shape(open_offline_page):
    page = open_offline_page(make_warmup_report(), "Graph")
    page.get_by_label("Search the graph").fill("4,6")
    expect(page.get_by_role("status")).to_contain_text("1 found")


def test_downloaded_svg_has_the_background_of_the_dark_theme(open_offline_page):
    page = open_offline_page(make_warmup_report(), "Graph", color_scheme="dark")
    expect(page.get_by_role("button", name="matmul")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download SVG").click()
    root = ElementTree.parse(download.value.path()).getroot()
    assert root[0].attrib == {"width": root.get("width"), "height": root.get("height"), "fill": "rgb(24, 28, 34)"}


def test_findings_are_numbered_in_order_with_their_evidence(open_offline_page):
    report = make_seven_findings_report()
    page = open_offline_page(report)
    page.get_by_role("button", name="Show 3 more findings").click()
    expect(page.locator(".finding-location")).to_have_text(
        [
            re.compile(rf"^{number}\.warmup\.py, line {finding.line}.*frozen-state{describe_evidence(finding)}$")
            for number, finding in enumerate(report.findings, 1)
        ]
    )
    expect(page.locator("[data-evidence]")).to_have_count(6)


def test_stages_and_the_files_of_an_export_are_shown(open_offline_page):
    results = ("eager", "match"), ("converted", "match"), ("saved", "diverged"), ("predictor", "failed"), ("onnx", None)
    stages, files = tuple(StageResult(*result) for result in results), ("out/net.json", "out/net.pdiparams")
    page = open_offline_page(make_report(stages=stages, converter="dy2lab", files=files))
    items = page.get_by_label("Stages").get_by_role("listitem")
    expect(items).to_have_text([re.compile(f"^{name}.*{verdict or 'not run'}") for name, verdict in results])
    expect(items.and_(page.locator('[aria-current="true"]'))).to_have_text("saved ≠ diverged, first to differ")
    expect(page.get_by_label("Export")).to_contain_text("dy2lab's converter")
    expect(page.get_by_label("Export").locator("code")).to_have_text(list(files))


def test_checked_calls_are_plotted_by_index_and_error(open_offline_page):
    report = make_watch_report()
    page = open_offline_page(report)
    plot = page.get_by_label("Error over the calls")
    expect(plot).to_contain_text("first differs in call 432")
    markers = plot.locator("circle")
    x, y = (np.array([float(marker.get_attribute(name)) for marker in markers.all()]) for name in ("cx", "cy"))
    np.testing.assert_allclose((x - x[0]) / (x[-1] - x[0]), [call.index / 431 for call in report.checked_calls])
    decades = np.diff(np.log10([call.error for call in report.checked_calls[1:]]))
    assert y[0] > y[1] and np.diff(y[1:]) / decades == pytest.approx([y[2] - y[1]] * 2)

    markers.last.click()
    first_mismatch = next(step for step in report.steps if step.is_mismatch)
    expect(page.get_by_label("Selected step").locator("h3")).to_have_text(first_mismatch.name)
    expect(page.get_by_label("Calls", exact=True).locator("option")).to_have_text(["all calls", "call 65", "call 432"])
    page.get_by_text("Checked 4 of 500 calls").click()
    rows = page.get_by_label("Checked calls").locator("tbody tr")
    expect(rows).to_have_text([re.compile(f"^call {call.index + 1}.*{call.reason}$") for call in report.checked_calls])
    expect(rows.get_by_role("button")).to_have_text(["call 65", "call 432"])


def test_hints_of_a_long_function_are_shown_without_its_body(open_offline_page):
    report = make_warmup_report()
    conversion = dataclasses.replace(report.conversions[0], original=report.conversions[0].original + "    pass\n" * 90)
    hints = open_tab(open_offline_page(dataclasses.replace(report, conversions=(conversion,))), "Type hints")
    expect(hints.locator(".line")).to_contain_text(["def forward", "self.step += 1", "95 lines left out", "pass"])
    expect(hints.locator("tbody tr").last).to_be_in_viewport()
