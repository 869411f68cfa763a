"""The commands and their options. Each command is imported on demand, so that `--help` starts quickly."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ..core.base.errors import Dy2labError
from ..core.base.text_format import escape_control_characters
from ..core.orchestration.stages import MODES

_EXIT_ERROR = 2
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141
_STATUS_HELP = "Exit status: 0 match, 1 any other verdict, 2 could not run."


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(escape_control_characters(message))  # a wildcard can put any file name into `message`


def parse_seconds(text: str) -> float:
    """Parse a positive duration in seconds."""
    with suppress(ValueError):
        if (seconds := float(text)) > 0:
            return seconds
    raise argparse.ArgumentTypeError(f"expected a positive number of seconds; got {text}")


def parse_count(text: str) -> int:
    """Parse an integer of at least 1."""
    with suppress(ValueError):
        if (count := int(text)) >= 1:
            return count
    raise argparse.ArgumentTypeError(f"expected an integer of at least 1; got {text}")


def parse_output_path(text: str) -> Path:
    """Parse an output path. Reject a Python file, which `check --html *.py` would otherwise overwrite."""
    if text.lower().endswith(".py"):
        raise argparse.ArgumentTypeError(f"expected an output path; got the Python file {text}")
    return Path(text)


def parse_page_path(text: str) -> Path:
    """Parse the output path of an offline page. Reject the name of an archive or a saved model."""
    if text.lower().endswith((".dy2lab", ".dy2model", ".pdiparams")):
        raise argparse.ArgumentTypeError(f"expected an output path; got the archive or model {text}")
    return parse_output_path(text)


def _add_report_options(add_argument: Callable[..., object], output_help: str) -> None:
    add_argument("--timeout", type=parse_seconds, metavar="SECONDS", help="the timeout for each run of the model")
    add_argument("--json", action="store_true", help="print JSON, and nothing else")
    add_argument("--html", type=parse_page_path, metavar="OUT", help=f"write the offline page{output_help}")
    add_argument("--save", type=parse_output_path, metavar="ARCHIVE", help=f"write an archive{output_help}")
    add_argument("--no-values", dest="values", action="store_false", help="omit values from the page and the archive")


def _build_parser() -> argparse.ArgumentParser:
    parser = _ArgumentParser("dy2lab", description="Find where and why `paddle.jit.to_static` breaks a model.")
    parser.add_argument("--version", action="version", version=f"dy2lab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    add_argument = commands.add_parser(
        "check",
        help="compare models with their converted programs",
        description="A case is a function that returns the arguments of `dy2lab.debug` as a dict.",
        epilog=f"{_STATUS_HELP} For several cases, it is the highest.",
    ).add_argument
    add_argument(
        "cases",
        nargs="+",
        metavar="FILE.py[:case]",
        help="a file, whose function `case` is the default, or a directory",
    )
    add_argument("--mode", choices=MODES, help="override the case's `mode`")
    add_argument("-j", "--jobs", type=parse_count, default=1, metavar="N", help="check N cases at a time")
    _add_report_options(add_argument, "; for several cases, a directory of them")
    add_argument("--fix", action="store_true", help="apply the verified patches to the model's files, and check again")

    add_argument = commands.add_parser(
        "export",
        help="export a model to files that give its eager results",
        description="Call `dy2lab.export_model` on a case. Any other verdict than match writes nothing.",
        epilog=_STATUS_HELP,
    ).add_argument
    add_argument("case", metavar="FILE.py[:case]", help="a file, whose function `case` is the default")
    add_argument("path", metavar="PATH", help="the prefix of PATH.json and PATH.pdiparams")
    add_argument("--converter", choices=("dy2lab", "paddle"), help="use only this converter")
    _add_report_options(add_argument, "")

    add_argument = commands.add_parser(
        "run",
        help="run an unedited script, and check what it converts and saves",
        description="Run SCRIPT once, as `python` would. Options of dy2lab go before SCRIPT.",
        epilog=f"{_STATUS_HELP} For several reports, it is the highest.",
        usage="%(prog)s [OPTIONS] SCRIPT [ARGS...]",
    ).add_argument
    add_argument("--export", action="store_true", help="write each `jit.save` with `dy2lab.export_model` instead")
    add_argument("--inputs", metavar="FILE.npz", help="the inputs on which each `jit.save` is checked")
    _add_report_options(add_argument, " of each report, into this directory")
    add_argument("argv", nargs=argparse.PARSER, metavar="SCRIPT", help="the script, and its own arguments")

    add_argument = commands.add_parser("view", help="open an archive or a saved model in the browser").add_argument
    add_argument("path", metavar="ARCHIVE_OR_MODEL", help="what `report.save` or `jit.save` wrote")
    add_argument("--html", type=parse_page_path, metavar="OUT", help="write the page to OUT, and do not open it")
    add_argument("--no-browser", dest="browser", action="store_false", help="write the page, and do not open it")
    add_argument("--no-values", dest="values", action="store_false", help="omit values from the page")

    add_argument = commands.add_parser(
        "lab",
        help="open the tutorials in JupyterLab",
        epilog="Other options, such as --no-browser or --port 9000, go to JupyterLab.",
        allow_abbrev=False,
    ).add_argument
    add_argument(
        "--folder", default="dy2lab-tutorials", help="the directory to copy the tutorials to (default: %(default)s)"
    )
    return parser


def _run_command(arguments: Sequence[str] | None) -> int:
    parser = _build_parser()
    options, extra_arguments = parser.parse_known_args(arguments)
    if options.command != "run" and isinstance(sys.stdout, io.TextIOWrapper):  # a script gets the stream unchanged
        sys.stdout.reconfigure(errors="backslashreplace")  # a report quotes source that the terminal may not encode
    if options.command == "lab":
        from .lab import open_lab

        open_lab(options.folder, extra_arguments)
        return 0
    if options.command == "check":  # argparse takes no more positionals after an option that follows one
        options.cases += [argument for argument in extra_arguments if not argument.startswith("-")]
        extra_arguments = [argument for argument in extra_arguments if argument.startswith("-")]
    if extra_arguments:
        parser.error(f"unrecognized arguments: {' '.join(extra_arguments)}")
    if options.command == "view":
        from .view import run_view_command

        run_view_command(options.path, options.html, options.browser, options.values)
        return 0
    if options.command == "run":
        from .run import run_script_command

        return run_script_command(options)
    from .check import run_check_command, run_export_command

    return (run_check_command if options.command == "check" else run_export_command)(options)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or in `sys.argv` if that is None, and return the exit status."""
    try:
        status = _run_command(arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail too
        return _EXIT_BROKEN_PIPE
    except Dy2labError as error:
        print(f"dy2lab: {error}", file=sys.stderr)
        return _EXIT_ERROR
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
