"""Starts `dy2lab lab`, and runs notebooks in it through a browser."""

import ast
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary

OPTIONS = [
    "--no-browser",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    "--JupyterNotebookApp.expose_app_in_browser=True",
    # Disable JupyterLab's network requests.
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=None",
]
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    "@jupyter-widgets/jupyterlab-manager/plugin": {"saveState": True},
}
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
KERNEL_TIMEOUT_MS = 180_000  # allows for starting a kernel and importing Paddle


@dataclass
class JupyterLabServer:
    """A running JupyterLab server."""

    notebook_directory: Path
    base_url: str
    token: str

    def get_notebook_url(self, name, host):
        """Return the URL of the notebook `name` in `host`: "notebook", or "lab" with a workspace of its own."""
        path = "notebooks" if host == "notebook" else f"lab/workspaces/w{time.monotonic_ns()}/tree"
        return f"{self.base_url}{path}/{name}?token={self.token}"

    def trust_notebook(self, notebook):
        """Sign `notebook`, as the server does when the user saves it. An untrusted one displays no widget."""
        NotebookNotary(data_dir=str(self.notebook_directory.parent / "JUPYTER_DATA_DIR")).sign(notebook)

    def write_notebook(self, name, host):
        """Write an empty notebook, and return its URL in `host`."""
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(nbformat.v4.new_notebook(metadata=kernel), self.notebook_directory / name)
        return self.get_notebook_url(name, host)


@contextmanager
def start_jupyterlab(working_directory):
    """Run `dy2lab lab` with its configuration in `working_directory`, and yield the server."""
    directory_variables = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {**os.environ, **{name: str(working_directory / name) for name in directory_variables}}
    for name, settings in SETTINGS.items():
        path = working_directory / f"JUPYTER_CONFIG_DIR/lab/user-settings/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    log = working_directory / "log.txt"
    with log.open("w") as output:
        command = [sys.executable, "-m", "dy2lab", "lab", *OPTIONS]
        server = subprocess.Popen(command, cwd=working_directory, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 90
        while not (url_match := re.search(r"(http://127\.0\.0\.1:[1-9]\d*/)\S*token=(\w+)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield JupyterLabServer(working_directory / "dy2lab-tutorials", *url_match.groups())
    finally:
        server.terminate()
        server.wait(30)


class Notebook:
    """The notebook that `page` shows, in JupyterLab or in Notebook 7."""

    def __init__(self, page):
        self.page = page

    def execute_command(self, name, **arguments):
        """Start the command `name`, without waiting for it to finish."""
        self.page.evaluate("([name, args]) => { jupyterapp.commands.execute(name, args) }", [name, arguments])

    def start_cells(self, *sources):
        """Replace all cells with `sources`, and start them once the kernel is idle."""
        self.page.wait_for_function(f"{KERNEL}?.status === 'idle'", timeout=KERNEL_TIMEOUT_MS)
        self.page.evaluate(
            """sources => {
                const model = jupyterapp.shell.currentWidget.content.model.sharedModel;
                const oldCount = model.cells.length;
                model.insertCells(oldCount, sources.map(source => ({ cell_type: "code", source })));
                model.deleteCellRange(0, oldCount);
                window.areCellsFinished = false;
                jupyterapp.commands.execute("notebook:run-all-cells").then(() => { window.areCellsFinished = true });
            }""",
            list(sources),
        )

    def run_cells(self, *sources):
        """Replace all cells with `sources`, and run them."""
        self.start_cells(*sources)
        self.page.wait_for_function("window.areCellsFinished", timeout=KERNEL_TIMEOUT_MS)

    def show_view(self, *sources):
        """Replace all cells with `sources`, run them, and return the first view that they display."""
        self.run_cells(*sources)
        errors = self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']").filter(has_text="Error")
        assert not errors.all_inner_texts()
        view = self.page.locator(".dy2lab").first
        view.wait_for()
        return view

    def start_code(self, code):
        """Send `code` to the kernel, outside any cell."""
        self.page.evaluate(f"code => {{ {KERNEL}.requestExecute({{code, store_history: false}}) }}", code)

    def evaluate(self, expression):
        """Return the value of `expression` in the kernel. Its `repr` must be a Python literal."""
        request = "{code: '', silent: true, user_expressions: {value: expression}}"
        script = f"async expression => (await {KERNEL}.requestExecute({request}).done).content.user_expressions.value"
        result = self.page.evaluate(script, expression)
        assert result["status"] == "ok", result
        return ast.literal_eval(result["data"]["text/plain"])
