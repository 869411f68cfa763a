"""Tests of the widget in the server that `dy2lab lab` starts. They share one page and one kernel.

DY2LAB_HOST=notebook runs them in Notebook 7 instead of JupyterLab. If DY2LAB_SCREENSHOTS names a directory, the tests
write the screenshots of the README and the docs to it.
"""

import json
import os
import pickle
import re
import urllib.error
import urllib.request
from pathlib import Path

import nbformat
import pytest
import test_page_tabs as page_tabs
import test_page_values as page_values
from dy2lab.core.report.archive import save_report
from firefox_driver import open_firefox
from jupyterlab_driver import KERNEL_TIMEOUT_MS, Notebook, start_jupyterlab
from playwright.sync_api import expect
from test_page_tabs import open_tab
from view_samples import make_report, make_seven_findings_report, make_warmup_report, make_watch_report

pytestmark = pytest.mark.browser

HOST = os.environ.get("DY2LAB_HOST", "lab")
BUILTIN_IMPORTS = "import dy2lab, itertools, os, random, time\nfrom dy2lab import mini as paddle\n"
PADDLE_IMPORTS = "import dy2lab, paddle, random\n"
HALVE_SOURCE = """\
import dy2lab
from dy2lab import mini as paddle

def halve(x):
    while x.max() > 1:
        x = x / 2
    return x + 100
"""
RESNET_SOURCE = """\
import dy2lab, paddle, random

class NoisyBlock(paddle.vision.models.resnet.BasicBlock):
    def forward(self, x):
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out)) * random.random() + x
        return self.relu(out - 1) + 0.058

model = paddle.vision.models.resnet18()
model.layer2[1] = NoisyBlock(128, 128)
model.eval()
report = dy2lab.debug(model, paddle.rand([1, 3, 64, 64]))
report
"""
ACCUMULATE_SOURCE = """\
counter = itertools.count(1)

def accumulate(x, limit):
    total, index = x * 0, limit * 0
    while index < limit:
        step = x * next(counter) ** 2
        total = total + step
        index = index + 1
    return total

report = dy2lab.debug(accumulate, paddle.ones([2]), paddle.to_tensor(3))
report
"""
STALE_EXPORT_SOURCE = """\
class Head(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = paddle.nn.Linear(4, 2)

    def forward(self, x):
        y = x.tanh()
        return self.fc(y)

def save_head():
    paddle.jit.save(paddle.jit.to_static(Head(), [paddle.static.InputSpec([None, 4])], full_graph=True), "head/net")

save_head()
report = dy2lab.debug(Head(), paddle.rand([3, 4]), exported="head/net")
report
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_jupyterlab(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="module")
def shared_notebook(server, browser, watch_page):
    url = server.write_notebook("shared.ipynb", HOST)
    with watch_page(browser, url, server.base_url, width=1400, height=2600) as (page, errors):
        notebook = Notebook(page)
        notebook.run_cells("pass")  # Notebook 7 logs an error of its own while it starts
        yield notebook, errors


@pytest.fixture
def notebook(shared_notebook):
    """Return the shared notebook. The test fails if the page logs an error."""
    notebook, errors = shared_notebook
    errors.clear()
    yield notebook
    assert not errors


def save_screenshot(locator, name):
    if output_directory := os.environ.get("DY2LAB_SCREENSHOTS"):
        locator.page.mouse.move(0, 0)
        locator.screenshot(path=Path(output_directory, f"{name}.png"))


def read_tutorial_cells(server, name):
    cells = nbformat.read(server.notebook_directory / name, as_version=4).cells
    return [cell.source for cell in cells if cell.cell_type == "code"]


def click_button(panel, name):
    """Click a button of the Graph tab, and wait for the stepper's reply."""
    panel.get_by_role("button", name=name, exact=True).first.click()
    expect(panel.locator('.stepper-bar[aria-busy="true"]')).to_have_count(0, timeout=KERNEL_TIMEOUT_MS)


def read_final_difference(graph):
    expect(graph.get_by_label("Where the run is")).to_have_text("The run has ended.")
    return float(re.search(r"from dygraph: (\S+)", graph.get_by_label("Live values").inner_text())[1])


def test_server_requires_its_token_and_opens_the_first_tutorial(server):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{server.base_url}api/contents")
    with urllib.request.urlopen(f"{server.base_url}?token={server.token}") as response:
        assert "/lab/tree/01_first_look.ipynb" in response.url


@pytest.mark.paddle
def test_first_tutorial_populates_every_tab(server, notebook):
    view, page = notebook.show_view(*read_tutorial_cells(server, "01_first_look.ipynb")), notebook.page
    expect(page.locator(".dy2lab .verdict")).to_contain_text(["diverged", "match"])
    expect(view.locator(".finding-location").first).to_contain_text("self.step += 1")
    expect(page.locator("[class^=dy2lab-snapshot]").first).to_be_hidden()

    source = open_tab(view, "Source")
    expect(source.locator('.line[aria-current="true"]').first).to_contain_text("self.step += 1")
    source.get_by_role("button", name="IfElse").click()
    expect(source).to_contain_text("def true_fn_0")
    save_screenshot(source, "source")

    hints = open_tab(view, "Type hints")
    expect(hints.locator(".line del")).to_have_text(["paddle.Tensor"] * 2)

    graph = open_tab(view, "Graph")
    graph.get_by_role("button", name="Go to the first op that differs").click()
    expect(graph.get_by_label("Node")).to_contain_text(re.compile(r"^scale.*h = self.fc\(x\) \* \(self.step / 10\)"))

    view.get_by_label("Evidence", exact=True).get_by_role("button", name="line 14").click()
    values = open_tab(view, "Values")
    expect(values.get_by_role("figure", name="difference")).to_contain_text("96 of 96 elements")
    values.get_by_label("Copy the expression for static").click()
    assert re.fullmatch(r"report\.steps\[\d+\]\.static", page.evaluate("navigator.clipboard.readText()"))
    expect(values.get_by_role("button", name="Copy the expression for static")).to_have_text("Copy")
    save_screenshot(view, "overview")


@pytest.mark.paddle
def test_vision_model_graph_opens_at_the_op_with_the_frozen_operand(notebook):
    view = notebook.show_view(RESNET_SOURCE, "report.graph")
    graph = open_tab(view, "Graph")
    expect(graph.get_by_label("Node")).to_contain_text(re.compile(r"^scalelayer2\.1.*random\.random\(\)"))
    expect(graph.get_by_role("button", name="layer2.0")).to_have_attribute("data-mark", "same")
    expect(graph.get_by_role("button", name="conv2d, layer2.1.conv2")).not_to_have_attribute("data-mark", "differs")
    for caption in ("scale, 1, bias -1", "scale, 1, bias 0.058"):
        expect(graph.get_by_role("button", name=caption, exact=True)).to_have_attribute("data-mark", "differs")
    save_screenshot(graph, "graph")

    graph.locator(".window").focus()
    for _ in range(18):
        notebook.page.keyboard.press("Tab")
        expect(graph.locator(":focus")).to_be_in_viewport()

    graph.get_by_role("button", name="Show values").click()
    figure = view.get_by_role("figure", name="static")
    view.get_by_role("slider", name="axis 1").fill("127")
    expect(figure).to_contain_text("[0, 127, ")
    index, value = re.search(r"(\[0, 127, \d+, \d+\]) = (\S+)", figure.inner_text()).groups()
    expected = notebook.evaluate(f"report.steps[report.findings[0].step].static{index}.item()")
    assert float(value) == pytest.approx(expected)

    graph_view = notebook.page.locator(".dy2lab").nth(1)
    graph_view.get_by_label("Search the graph").fill("random.random")
    graph_view.get_by_label("Search the graph").press("Enter")
    label = notebook.evaluate("report.sources[report.findings[0].file].label")
    expect(graph_view.get_by_label("Node")).to_contain_text(f"{label}, line 6out = self.bn2")
    expect(graph_view.get_by_role("button", name="Show values")).to_have_count(0)


@pytest.mark.paddle
def test_stale_export_marks_its_line_and_the_stepper_notices_changed_files(notebook):
    view = notebook.show_view(PADDLE_IMPORTS + STALE_EXPORT_SOURCE)
    stage_names = notebook.evaluate("[stage.name for stage in report.stages]")
    expect(view.get_by_label("Stages").locator("b")).to_have_text(stage_names)
    graph = open_tab(view, "Graph")
    expect(graph.get_by_role("button", name="matmul")).to_have_attribute("data-mark", "differs")
    expect(graph.locator('.box[data-mark="same"]')).to_have_count(0)
    for code, message in (("save_head()", "saved again"), ("__import__('shutil').rmtree('head')", "removed")):
        notebook.evaluate(code)
        click_button(graph, "Step through")
        expect(graph.get_by_role("alert")).to_contain_text(f"net.json' were {message}")


@pytest.mark.paddle
def test_stepper_says_that_it_does_not_reproduce_dropout(notebook):
    cell = "def drop(x):\n    return paddle.nn.functional.dropout(x)\ndy2lab.debug(drop, paddle.ones([64]))"
    graph = open_tab(notebook.show_view(PADDLE_IMPORTS + cell), "Graph")
    for name in ("Step through", "Continue"):
        click_button(graph, name)
    expect(graph.get_by_label("Live values")).to_contain_text("static output differs by 0. The stepper does not")


def test_widget_passes_the_offline_page_tests(server, notebook):
    cell = f"""\
import pickle, sys
sys.path.append({str(Path(__file__).parent)!r})
with open("view_data.pickle", "rb") as file:
    report = pickle.load(file)
report"""

    def display_report(view_data, tab=None):
        (server.notebook_directory / "view_data.pickle").write_bytes(pickle.dumps(view_data))
        view = notebook.show_view(cell)
        if tab:
            open_tab(view, tab)
        return view

    page_tabs.test_first_finding_is_selected_initially(display_report)
    page_tabs.test_tabs_share_the_selection(display_report)
    page_tabs.test_source_shows_each_pass_that_changed_something(display_report)
    page_tabs.test_graph_collapses_groups_and_shows_node_details(display_report)
    page_tabs.test_search_expands_only_the_ancestors_of_the_match(display_report, lambda index: "")
    page_tabs.test_page_escapes_html(display_report)
    page_tabs.test_keyboard_selects_tabs_and_lines(display_report)
    page_values.test_every_value_type_is_displayed(display_report)
    page_values.test_controls_select_slices_of_an_nd_tensor(display_report)
    page_values.test_sliders_move_through_calls_and_iterations(display_report)


def change_value(row, text):
    row.get_by_role("button", name="Change").click()
    row.get_by_role("textbox").fill(text)
    row.get_by_role("textbox").press("Enter")


def test_stepper_stops_in_a_loop_and_sets_a_value(notebook):
    view = notebook.show_view(HALVE_SOURCE, "dy2lab.debug(halve, paddle.to_tensor([40.0, 8.0]))")
    graph = open_tab(view, "Graph")
    position_label, live_values = graph.get_by_label("Where the run is"), graph.get_by_label("Live values")
    click_button(graph, "Step through")
    expect(position_label).to_contain_text("Paused before max, line 5")
    graph.get_by_role("button", name="divide").click()
    click_button(graph, "line 6")
    expect(graph.get_by_role("button", name="line 6", pressed=True)).to_be_visible()
    for iteration in (1, 2, 3):
        click_button(graph, "Continue")
        expect(position_label).to_have_text(f"Breakpoint before divide, line 6, iteration {iteration}")
    operand, alert = live_values.locator(".live").first, graph.get_by_role("alert")
    expect(operand).to_contain_text(re.compile(r"\(x\).*\[10\., +2\.\]"))
    save_screenshot(graph, "stepping")

    for text, locator, expected_text in [
        ("[1, 2, 3]", alert, "has shape [2]"),
        ("None", alert, "got None"),
        ("[nan, 1]", operand, "nan"),
        ("[1.5, -3]", operand, "1.5"),
    ]:
        change_value(operand, text)
        expect(locator).to_contain_text(expected_text)
    click_button(graph, "Continue")
    expect(position_label).to_have_text("The run has ended.")
    expect(live_values).to_contain_text(re.compile(r"100\.75, +98\.5"))
    click_button(graph, "Back")
    expect(position_label).to_contain_text("before add, line 7")
    expect(open_tab(view, "Source").locator('.line[aria-current="true"]').first).to_contain_text("return x + 100")


def test_eager_value_of_each_iteration_removes_the_difference(notebook):
    view = notebook.show_view(BUILTIN_IMPORTS, ACCUMULATE_SOURCE)
    steps = "[step for step in report.steps if (step.name, step.call) == ('step', 0)]"
    eager_values, are_mismatches = zip(*notebook.evaluate(f"[(s.dygraph[0].item(), s.is_mismatch) for s in {steps}]"))
    graph = open_tab(view, "Graph")
    rows = graph.get_by_label("Live values").locator(".live")
    click_button(graph, "Step through")
    change_value(rows.filter(has_text="%limit"), "1.7")
    expect(graph.get_by_role("alert")).to_contain_text("must contain only integers")
    graph.get_by_label("Search the graph").fill("total + step")
    graph.get_by_label("Search the graph").press("Enter")
    click_button(graph, "line 7")
    for iteration, eager_value in enumerate(eager_values, 1):
        click_button(graph, "Continue")
        expect(graph.get_by_label("Where the run is")).to_contain_text(f"line 7, iteration {iteration}")
        step_row = rows.filter(has_text="(step)")
        if are_mismatches[iteration - 1]:
            step_row.get_by_role("button", name="Take the dygraph value").click()
        expect(step_row.locator("pre")).to_have_text(f"[{eager_value:.0f}., {eager_value:.0f}.]")
    click_button(graph, "Continue")
    assert (len(eager_values), read_final_difference(graph)) == (3, 0)

    values = open_tab(view, "Values")
    values.get_by_role("row").filter(has_text="next(counter)").first.click()
    values.get_by_role("slider", name="execution").fill("3")
    expect(values.get_by_label("Selected step").locator(".chip")).to_have_text("iteration 3")
    expect(values.get_by_role("figure", name="dygraph")).to_contain_text(f"[0] = {eager_values[2]:.0f}")


def test_stepper_opens_on_the_call_that_differs_and_reproduces_its_difference(server, notebook):
    cells = read_tutorial_cells(server, "07_reading_a_graph.ipynb")
    last_index = next(index for index, cell in enumerate(cells) if "before = " in cell)
    graph = open_tab(notebook.show_view(*cells[: last_index + 1]), "Graph")
    output_step = "next(step for step in before.steps if step.name == 'output' and step.is_mismatch)"
    call, difference = notebook.evaluate(f"[(s := {output_step}).call, abs(s.static - s.dygraph).max().item()]")
    click_button(graph, "Step through")
    expect(graph.get_by_label("Call to step through")).to_have_value(str(call))
    click_button(graph, "Continue")
    assert call > 0 and read_final_difference(graph) == pytest.approx(difference, rel=0.01)
    for name in ("Restart", "Take the dygraph value", "Continue"):
        click_button(graph, name)
    assert read_final_difference(graph) < 1e-6


def test_widgets_support_magics_keyboard_and_themes(notebook):
    magic, page = "%%dy2lab\ndef shift(x):\n    return x + 1\ny = shift(paddle.ones([3]))", notebook.page
    first = notebook.show_view(HALVE_SOURCE + "%reload_ext dy2lab", "%dy2lab halve(paddle.ones([2]) * 9)", magic)
    second = page.locator(".dy2lab").nth(1)

    expect(open_tab(first, "Graph").get_by_role("button", name="divide")).to_be_visible()
    expect(second.get_by_role("tab", selected=True)).to_have_text("Source")
    expect(open_tab(second, "Graph").get_by_role("button", name="add")).to_be_visible()
    assert len([worker for worker in page.workers if worker.url.startswith("blob:")]) <= 1

    open_tab(first, "Values").get_by_label("Copy the expression for static").click()
    assert re.match(r"Out\[\d+\]\.steps\[", page.evaluate("navigator.clipboard.readText()"))
    first.get_by_role("grid").press("b")  # in command mode, this would add a cell
    first.get_by_role("grid").press("Home")
    page.keyboard.press("ArrowDown")
    expect(first.get_by_role("row", selected=True)).to_have_attribute("aria-rowindex", "3")
    first.get_by_role("tab", name="Values").press("ArrowLeft")
    first.get_by_role("button", name="divide").press("Enter")
    expect(first.get_by_label("Node").locator("h3")).to_have_text("divide")
    expect(page.locator(".jp-Cell")).to_have_count(3)

    page.locator(".jp-Cell .cm-content").last.fill(magic.replace("x + 1", "x * 7"))
    page.locator(".jp-Cell .cm-content").last.press("Control+Enter")
    expect(second.get_by_role("tabpanel", name="Source")).to_contain_text("return x * 7")

    expect(first).to_have_css("background-color", "rgb(255, 255, 255)")
    notebook.execute_command("apputils:change-theme", theme="JupyterLab Dark")
    expect(first).to_have_css("background-color", "rgb(24, 28, 34)")
    notebook.execute_command("apputils:change-theme", theme="JupyterLab Light")
    expect(first).to_have_css("background-color", "rgb(255, 255, 255)")


def test_magic_shows_its_report_above_the_last_line_and_before_a_semicolon(notebook):
    cell = "%dy2lab halve(paddle.ones([2]))\ny = 1"
    notebook.show_view(HALVE_SOURCE + "%reload_ext dy2lab", cell, "%dy2lab halve(paddle.ones([2]));")
    expect(notebook.page.locator(".dy2lab .title")).to_have_text(["halve", "halve"])


def test_target_from_timed_cells_is_debugged(notebook):
    helper_cell = "%%time\ndef add_noise(x):\n    return x + random.random()"
    target_cell = "%%time\ndef outer(x):\n    y = x * 2\n    return add_noise(y)"
    debug_cell = "report = dy2lab.debug(outer, paddle.ones([2]))\nreport"
    view = notebook.show_view(BUILTIN_IMPORTS, helper_cell, target_cell, debug_cell)
    execution_count = notebook.page.locator(".jp-InputPrompt").nth(1).inner_text().rstrip(":")
    expect(view.locator(".finding-location")).to_contain_text(f"Cell {execution_count}, line 3return x + random")
    view.get_by_role("button", name="Copy corrected cell").click()
    corrected_cell = notebook.page.evaluate("navigator.clipboard.readText()")
    assert corrected_cell.startswith("%%time\n")
    expect(notebook.show_view(corrected_cell, debug_cell).locator(".verdict")).to_contain_text("match")


def test_an_error_and_an_interrupt_print_one_line(notebook):
    outputs = notebook.page.locator(".jp-OutputArea").last
    notebook.run_cells(HALVE_SOURCE + "dy2lab.debug(halve, timeout=-1)")
    expect(outputs).to_have_text(re.compile(r"^\s*Dy2labError: `timeout` must be [^\n]*\s*$"))
    notebook.start_cells("dy2lab.debug(halve, paddle.to_tensor([float('inf')]), timeout=60)")
    expect(outputs).to_contain_text("interrupt the kernel to stop", timeout=KERNEL_TIMEOUT_MS)
    notebook.execute_command("notebook:interrupt-kernel")
    expect(outputs).to_have_text(re.compile(r"^\s*KeyboardInterrupt: dy2lab was stopped [^\n]*\s*$"))


def test_copied_cell_matches_and_a_busy_kernel_shows_no_other_step(server, notebook):
    model_cell = (
        "def add_noise(x):\n    y = x * 77\n    return y + random.random()\n%dy2lab add_noise(paddle.ones([2]))"
    )
    view, page = notebook.show_view(BUILTIN_IMPORTS + "%reload_ext dy2lab", model_cell), notebook.page
    view.get_by_role("button", name="Copy corrected cell").click()
    corrected_cell = page.evaluate("navigator.clipboard.readText()")
    assert "random.random" not in corrected_cell and corrected_cell.endswith("%dy2lab add_noise(paddle.ones([2]))")

    values = open_tab(view, "Values")
    step = values.get_by_label("Selected step")
    expect(step.get_by_role("figure", name="static")).to_be_visible()
    notebook.start_code("while not os.path.exists('resume'): time.sleep(0.05)")
    try:
        values.get_by_role("row").filter(has_text="x * 77").first.click()
        expect(step.locator("h3")).to_have_text("y")
        expect(step).to_contain_text("Waiting for the kernel")
        expect(step.get_by_role("figure")).to_have_count(0)
    finally:
        (server.notebook_directory / "resume").touch()
    expect(step.get_by_role("figure", name="static")).to_contain_text("[0] = 77")

    page.locator(".jp-Cell .cm-content").nth(1).fill(corrected_cell)
    page.locator(".jp-Cell .cm-content").nth(1).press("Control+Enter")
    expect(view.locator(".verdict")).to_contain_text("match")


def write_reports(server, *reports):
    """Return a cell that loads `reports` as a `ReportList` named `reports`."""
    for index, report in enumerate(reports):
        save_report(report, server.notebook_directory / f"{index}.dy2lab")
    return f"""import dy2lab
from dy2lab.notebook_ext.display import ReportList
reports = ReportList(dy2lab.load(f"{{index}}.dy2lab") for index in range({len(reports)}))"""


def test_list_of_reports_has_a_table_and_a_view_of_each_mismatch(server, notebook):
    reports = make_report(verdict="match", target="<Critic>"), make_watch_report()
    view = notebook.show_view(write_reports(server, *reports), "reports")
    rows = notebook.page.locator(".jp-RenderedHTML tbody tr")
    expect(rows).to_have_text(["0match<Critic>ast", "1divergedWarmupast4 of 500warmup.py, line 4 (frozen-state)"])
    expect(notebook.page.locator(".dy2lab .title")).to_have_text(["Warmup"])
    open_tab(view, "Values").get_by_label("Copy the expression for static").click()
    assert notebook.page.evaluate("navigator.clipboard.readText()").startswith("reports[1].steps[")


def test_saved_notebook_is_small_and_asks_to_rerun_its_cells(server, notebook, browser):
    setup_cell = write_reports(server, make_seven_findings_report(), make_warmup_report())
    view = notebook.show_view(setup_cell, "reports[0]", "reports[1]")
    expect(notebook.page.locator(".dy2lab")).to_have_count(2)
    notebook.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    saved = nbformat.read(server.notebook_directory / "shared.ipynb", as_version=4)
    states = saved.metadata.widgets["application/vnd.jupyter.widget-state+json"]["state"]
    model_ids = [cell.outputs[1].data["application/vnd.jupyter.widget-view+json"].model_id for cell in saved.cells[1:]]
    assert len(json.dumps(states[model_ids[1]])) < 6000

    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.restart()")
    expect(open_tab(view, "Values")).to_contain_text("Run the cell again")

    del states[model_ids[1]]  # as if "Save Widget State Automatically" were off
    server.trust_notebook(saved)
    nbformat.write(saved, server.notebook_directory / "reopened.ipynb")
    with browser.new_page(viewport={"width": 1400, "height": 2600}) as page:  # JupyterLab logs the missing state
        page.goto(server.get_notebook_url("reopened.ipynb", HOST), timeout=KERNEL_TIMEOUT_MS)
        with_state, without_state = (page.locator(".jp-OutputArea").nth(index) for index in (1, 2))
        expect(with_state).to_contain_text("has stopped. Run the cell again.", timeout=90_000)
        snapshot_text = with_state.locator("[class^=dy2lab-snapshot]").inner_text()
        assert (snapshot_text.count("Fault "), snapshot_text.count("self.step.add_(1)")) == (7, 1)
        error_text = without_state.get_by_text("model not found")
        expect(error_text).to_have_css("font-size", "0px")
        assert "Run this cell again" in error_text.evaluate("line => getComputedStyle(line, '::after').content")


def test_view_works_in_notebook_7_and_firefox(server, find_browser, tmp_path):
    def check_tabs():
        page.wait_for_text('.line[aria-current="true"]', "next(counter)")
        page.click("[role=tab]", "Values")
        page.wait_for_text("figure[aria-label=dygraph]", f"[0] = {eager_value:.0f}")
        page.click("[role=tab]", "Graph")
        page.wait_for_text('.box[aria-current="true"]', "multiply")

    with open_firefox(find_browser("firefox"), tmp_path) as page:
        page.goto(server.write_notebook("firefox.ipynb", "notebook"))
        notebook = Notebook(page)
        notebook.run_cells(BUILTIN_IMPORTS, ACCUMULATE_SOURCE)
        assert page.evaluate("jupyterapp.name") == "Jupyter Notebook"
        eager_value = notebook.evaluate("report.steps[report.findings[0].step].dygraph[0].item()")
        check_tabs()
        page.click("button", "Step through")
        page.click("button", "Continue")
        output = "next(step for step in report.steps if step.name == 'output')"
        difference = notebook.evaluate(f"abs((s := {output}).dygraph - s.static).max().item()")
        assert page.wait_for_text(".live", "from dygraph").endswith(f": {difference:.0f}")

        page.goto(notebook.evaluate(f"report.to_html({str(tmp_path / 'report.html')!r}).as_uri()"))
        check_tabs()
