"""Saves and loads a report as a zip file of JSON and `.npy`, which contains no code. See docs/file-formats.md."""

from __future__ import annotations

import dataclasses
import os
import typing
from typing import Any

import msgspec

from ..base.validation import MalformedDataError, require_type
from ..base.zip_reader import ZipReader, write_json, write_zip_atomically
from ..ir.serialize import deserialize_program, serialize_program
from .archive_values import ArchivedValues, Pack, write_values
from .model import Report, Side, Step, Steps
from .redaction import omit_report_values
from .visible_source import omit_unrelated_source

FORMAT = "dy2lab report"
VERSION = 1
_VALUES_OMITTED_NOTE = "This archive was saved without values."

# Derived from the dataclasses, so that a new field with a default is saved, and older archives still load.
_REPORT_JSON_FIELDS = {
    name: kind
    for name, kind in typing.get_type_hints(Report).items()
    if name not in ("steps", "programs", "stepper", "arrays")
}
_STEP_FIELDS = {
    name: kind for name, kind in typing.get_type_hints(Step).items() if name not in ("index", "left", "right", "arrays")
}


def save_report(report: Report, path: str | os.PathLike[str], values: bool = True) -> None:
    """Write `report` without the source that did not run and, unless `values` is true, without any value."""
    report = omit_unrelated_source(report)
    if not values:
        report = omit_report_values(report)
        report = dataclasses.replace(report, notes=tuple(dict.fromkeys((*report.notes, _VALUES_OMITTED_NOTE))))
    with write_zip_atomically(path) as archive:
        write_json(archive, "manifest.json", {"format": FORMAT, "version": VERSION})
        write_json(archive, "report.json", {name: getattr(report, name) for name in _REPORT_JSON_FIELDS})
        write_json(archive, "programs.json", [serialize_program(program) for program in report.programs])
        write_json(archive, "steps.json", _build_step_columns(report.steps))
        write_json(archive, "values.json", write_values(archive, report))


def load_report(path: str | os.PathLike[str]) -> Report:
    """Return the report in the archive at `path`. The file stays open, and each value is read on demand."""
    reader = ZipReader(path, "archive")
    with reader.translate_errors():
        reader.read_manifest("manifest.json", FORMAT, VERSION)
        report_data = require_type(reader.read_json("report.json"), dict)
        for finding_data in require_type(report_data.get("findings", []), list):
            require_type(finding_data, dict).setdefault("evidence", None)  # the field's default would be a claim
        values = ArchivedValues(reader, msgspec.convert(reader.read_json("values.json"), list[Pack]))
        report = Report(
            **{
                name: _convert_field(report_data[name], field_type, name)
                for name, field_type in _REPORT_JSON_FIELDS.items()
                if name in report_data
            },
            steps=_read_steps(reader.read_json("steps.json"), values),
            arrays=values,
            programs=tuple(
                deserialize_program(data, reader.description)
                for data in require_type(reader.read_json("programs.json"), list)
            ),
        )
        _check_references(report)
        for call in report.eager_calls:
            for _, side in call.values:
                values.validate_side(side)
        return report


def _build_step_columns(steps: Steps) -> dict[str, Any]:
    """Return the content of `steps.json`: one list for each field, with each distinct `Side` stored once."""
    sides: dict[Side | None, int] = {None: 0}
    columns = {name: [getattr(step, name) for step in steps] for name in _STEP_FIELDS}
    for name in ("left", "right"):
        columns[name] = [sides.setdefault(getattr(step, name), len(sides)) for step in steps]
    return {"columns": columns, "sides": list(sides)}


def _convert_field(data: Any, field_type: Any, name: str) -> Any:
    try:
        return msgspec.convert(data, field_type)
    except msgspec.ValidationError as error:
        raise MalformedDataError(f"in `{name}`, {error}") from error


def _read_steps(data: Any, values: ArchivedValues) -> Steps:
    sides = dict(enumerate(_convert_field(data["sides"], list[Side | None], "sides")))
    for side in filter(None, sides.values()):
        values.validate_side(side)
    column_data = require_type(data["columns"], dict)
    columns = {
        name: _convert_field(column_data[name], list[field_type], name)
        for name, field_type in _STEP_FIELDS.items()
        if name in column_data
    }
    columns |= {
        name: [sides[side_index] for side_index in require_type(column_data[name], list)] for name in ("left", "right")
    }
    if len(set(map(len, columns.values()))) > 1:
        raise MalformedDataError(
            f"the columns of `steps.json` differ in length: {sorted(set(map(len, columns.values())))}"
        )
    rows = enumerate(zip(*columns.values()))
    return Steps(Step(index=index, arrays=values, **dict(zip(columns, row))) for index, row in rows)


def _check_references(report: Report) -> None:
    for finding in report.findings:
        for link in (finding, *finding.chain):
            if link.step is not None and not 0 <= link.step < len(report.steps):
                raise MalformedDataError(f"a finding cites step {link.step}; the step count is {len(report.steps)}")
    op_counts = dict(enumerate(len(program.ops) for program in report.programs))
    for link in {step.graph_link for step in report.steps if step.graph_link}:
        if not all(0 <= index < op_counts.get(link.program_index, 0) for index in link.op_indices):
            raise MalformedDataError(
                f"a step cites the ops {link.op_indices}, which program {link.program_index} lacks"
            )
    for conversion in report.conversions:
        if len(conversion.passes) != len(conversion.pass_lines):
            raise MalformedDataError(f"the passes of `{conversion.name}` and their line maps differ in number")
