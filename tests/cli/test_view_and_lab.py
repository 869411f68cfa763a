import webbrowser
from pathlib import Path

import pytest
from dy2lab import Dy2labError
from dy2lab import mini as paddle
from dy2lab.cli.lab import TUTORIALS_DIRECTORY, copy_tutorials
from jupyter_server.serverapp import ServerApp
from jupyterlab.labapp import LabApp

ARCHIVE = Path(__file__).parents[1] / "archive" / "data" / "version1.dy2lab"
MODEL = Path(__file__).parents[1] / "replay" / "data" / "settle"


@pytest.fixture(autouse=True)
def opened_urls(monkeypatch):
    urls = []
    monkeypatch.setattr(webbrowser, "open", urls.append)
    return urls


def test_view_opens_archive_in_browser(run_command, tmp_path, opened_urls):
    page = tmp_path / "dy2lab-reports" / "version1.html"
    assert run_command("view", ARCHIVE)[0] == 0
    assert opened_urls == [page.as_uri()] and "frozen-value" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", ["", ".json", ".pdiparams"])
def test_view_reads_paddle_model(run_command, tmp_path, opened_urls, suffix):
    assert run_command("view", f"{MODEL}{suffix}", "--html", "out/page.html")[0] == 0
    assert not opened_urls and "settle" in (tmp_path / "out" / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["net", "net.dy2model"])
def test_view_reads_builtin_model(run_command, tmp_path, opened_urls, name):
    paddle.jit.save(paddle.nn.Linear(2, 2), "net", input_spec=[paddle.static.InputSpec([None, 2])])
    assert run_command("view", name, "--no-browser")[0] == 0
    assert not opened_urls and 'id="dy2lab-graph"' in (tmp_path / "dy2lab-reports" / "net.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize(
    "name, expected_message",
    [
        ("absent", "no archive or saved model"),
        ("old", "Paddle 2"),
        ("net.py", "dy2lab check net.py"),
        (".", "got the directory"),
        ("a.zip", "not an archive"),
        ("a.json", "cut short"),
    ],
)
def test_view_rejects_invalid_input(run_command, tmp_path, name, expected_message):
    for file in ("old.pdmodel", "a.zip", "a.json"):
        (tmp_path / file).write_text("x")
    status, stdout, stderr = run_command("view", name)
    assert (status, stdout, stderr.count("\n")) == (2, "", 1)
    assert expected_message in stderr


@pytest.mark.parametrize("arguments, address", [([], "127.0.0.1"), (["--ip", "localhost"], "localhost")])
def test_lab_forwards_options_to_jupyterlab(run_command, tmp_path, monkeypatch, arguments, address):
    settings = ServerApp()
    monkeypatch.setattr(LabApp, "launch_instance", settings.parse_command_line)
    assert run_command("lab", "--port", 9000, "--folder", "here", *arguments)[0] == 0
    assert (settings.ip, settings.port, settings.root_dir) == (address, 9000, str(tmp_path / "here"))


def test_copy_tutorials_keeps_existing_files(tmp_path):
    first, second, *rest = copy_tutorials(tmp_path / "my tutorials")
    assert first.name.startswith("01_") and len(rest) == 9
    first.write_text("edited")
    second.unlink()
    copy_tutorials(tmp_path / "my tutorials")
    assert (first.read_text(), second.read_bytes()) == ("edited", (TUTORIALS_DIRECTORY / second.name).read_bytes())
    with pytest.raises(Dy2labError, match="Cannot copy the tutorials"):
        copy_tutorials(first)
