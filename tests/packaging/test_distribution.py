"""What a stranger installs: the wheel, outside the checkout, with and without Paddle."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import dy2lab
import pytest

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # pytest brings it

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
SOURCE_FOLDERS = sorted(marker.parent for marker in ROOT.glob("*/__init__.py"))
HEAVY = ("paddle", "cupy", "anywidget", "ipywidgets", "IPython")

CASE = """
import random


def jitter(x):
    return x + random.random()


def case():
    return {"target": jitter, "inputs": [(paddle.ones([3]),)]}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, installed alone. It is built from a copy, so that the checkout gets no build folder."""
    folder = tmp_path_factory.mktemp("wheel")
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "node_modules", "*.egg-info", "build")
    for source in (*SOURCE_FOLDERS, ROOT / "notebooks"):
        shutil.copytree(source, folder / "source" / source.name, ignore=unwanted)
    for file in filter(Path.is_file, ROOT.iterdir()):
        shutil.copy(file, folder / "source")
    site = folder / "site-packages"
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, folder / "source"], check=True)
    return site


@pytest.fixture
def run(site, tmp_path):
    """Runs Python on the installed wheel, which comes before the checkout; dependencies are this environment's."""

    def run(*arguments, status=0):
        environment = os.environ | {"PYTHONPATH": str(site)}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


def test_the_package_list_is_what_is_on_disk():
    files = (file for folder in SOURCE_FOLDERS for file in folder.rglob("*.py") if "node_modules" not in file.parts)
    on_disk = {".".join(("dy2lab", *file.parent.relative_to(ROOT).parts)) for file in files}
    assert sorted(PROJECT["tool"]["setuptools"]["packages"]) == sorted({"dy2lab", *on_disk})


def test_the_version_is_the_same_everywhere():
    latest = re.search(r"^## (\d\S*)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"), re.MULTILINE)[1]
    assert dy2lab.__version__ == PROJECT["project"]["version"] == latest


@pytest.mark.parametrize("pattern", ["notebooks/*.ipynb", "notebook_ext/static/*"])
def test_the_wheel_holds_the_tutorials_and_the_frontend(site, pattern):
    wanted = {file.name for file in ROOT.glob(pattern)}
    assert wanted and {file.name for file in (site / "dy2lab").glob(pattern)} == wanted


def test_the_import_is_light(run, site):
    file, modules = json.loads(
        run("-c", "import dy2lab, json, sys; print(json.dumps([dy2lab.__file__, [*sys.modules]]))")
    )
    assert Path(file).is_relative_to(site)
    assert not {*HEAVY, "numpy"} & set(modules)


def test_the_installed_command_finds_a_fault(run, site, tmp_path, engine):
    header = "import paddle" if engine == "paddle" else "from dy2lab import mini as paddle"
    (tmp_path / "net.py").write_text(header + CASE)
    assert list(site.glob("*/dy2lab*.exe")) or (site / "bin" / "dy2lab").is_file()
    report = json.loads(run("-m", "dy2lab", "check", "net.py", "--json", "--html", "net.html", status=1))
    (finding,) = report["findings"]
    assert (report["verdict"], finding["line"], finding["cause"]) == ("diverged", 6, "frozen-value")
    assert (report["engine"] == "built-in") == (engine == "builtin")
    assert "frozen-value" in (tmp_path / "net.html").read_text(encoding="utf-8")


def test_debug_load_and_replay_need_no_paddle_cupy_or_widgets(run, tmp_path):
    (tmp_path / "net.py").write_text("from dy2lab import mini as paddle" + CASE)
    script = f"""
        import sys

        class Absent:
            def find_spec(self, name, path, target=None):
                if name in {HEAVY}:
                    raise ModuleNotFoundError(name)

        sys.meta_path.insert(0, Absent())

        import numpy as np

        import dy2lab
        import net

        dy2lab.debug(**net.case()).save("net.dy2lab")
        print(dy2lab.load("net.dy2lab").findings[0].cause)
        (output,) = dy2lab.replay(sys.argv[1], np.arange(6.0).reshape(2, 3)).outputs
        np.testing.assert_allclose(output, np.loadtxt(sys.argv[1] + ".txt"), rtol=1e-5)
    """
    (tmp_path / "main.py").write_text(textwrap.dedent(script))
    assert run("main.py", ROOT / "tests/replay/data/settle").split() == ["frozen-value"]
