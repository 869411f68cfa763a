"""Truncates a saved program in Paddle's JSON format, so that a runtime returns its intermediate values."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

# These are ops in a saved file, but not in an imported program.
_SOURCE_KINDS = ("p", "0.parameter", "1.data", "1.feed")
_SINK_KINDS = ("1.fetch", "0.shadow_output", "2.yield")


class ResultIndex(NamedTuple):
    """The position of a value in the body of an imported program."""

    op_index: int
    result_index: int


class SavedProgram:
    """A parsed program file. Its ops have the indices that they have in the body of the imported program."""

    def __init__(self, document: Any, all_ops: Sequence[Any] = ()) -> None:
        """Unless it is empty, `all_ops` replaces the ops of the top-level block of `document`."""
        self._document, self._block = document, document["program"]["regions"][0]["blocks"][0]
        all_ops = all_ops or list(self._block["ops"])
        self._sources = [op for op in all_ops if op["#"] in _SOURCE_KINDS]
        self._sinks = [op for op in all_ops if op["#"] in _SINK_KINDS]
        self._ops = [op for op in all_ops if op["#"] not in _SOURCE_KINDS + _SINK_KINDS]

    def list_live_results(self, last_index: int) -> list[ResultIndex]:
        """Return the tensors that the ops up to `last_index` compute and later ops read. Constants are omitted."""
        live_ids = _collect_operand_ids(self._ops[last_index + 1 :] + self._sinks)
        retained_ops = self._ops[: last_index + 1]
        live_ids |= _collect_operand_ids(
            [op for op in retained_ops if op["#"] == "0.combine" and op["O"][0]["%"] in live_ids]
        )
        return [
            ResultIndex(op_index, result_index)
            for op_index, op in enumerate(retained_ops)
            for result_index, result in enumerate(op["O"] if op["I"] else ())
            if result["%"] in live_ids and result["TT"]["#"] == "0.t_dtensor"
        ]

    def truncate_ops(self, last_index: int, outputs: Sequence[ResultIndex]) -> str:
        """Return the JSON of the program that ends with the op at `last_index`, and returns `outputs`."""
        template = next(op for op in self._block["ops"] if op["#"] == "1.fetch")
        first_unused_id = 1 + max(map(abs, _collect_value_ids(self._block)))
        fetch_ops = [
            _build_fetch_op(template, self._ops[op_index]["O"][result_index], column, first_unused_id + column)
            for column, (op_index, result_index) in enumerate(outputs)
        ]
        block = self._block | {"ops": [*self._sources, *self._ops[: last_index + 1], *fetch_ops]}
        program = self._document["program"]
        return json.dumps(
            self._document | {"program": program | {"regions": [program["regions"][0] | {"blocks": [block]}]}}
        )

    def inline_block(self, op_index: int, block_index: int) -> SavedProgram:
        """Return the program that ends with a block of the op at `op_index`: a branch, or a loop's first iteration."""
        op = self._ops[op_index]
        block = [block for region in op["regions"] for block in region["blocks"]][block_index]
        initial_ids = {argument["#"]: operand["%"] for argument, operand in zip(block["args"], op["I"][1:])}
        inlined_ops = _replace_value_ids(block["ops"], initial_ids)
        return SavedProgram(self._document, [*self._sources, *self._ops[:op_index], *inlined_ops])


def _build_fetch_op(template: Any, operand: Any, column: int, result_id: int) -> Any:
    """Return a copy of the fetch op `template` that returns `operand` as the output at index `column`."""
    overrides = {"name": f"cut_{column}", "col": column}
    attributes = [
        {"N": attribute["N"], "AT": attribute["AT"] | {"D": overrides.get(attribute["N"], attribute["AT"].get("D"))}}
        for attribute in template["A"]
    ]
    return template | {"A": attributes, "I": [{"%": operand["%"]}], "O": [operand | {"%": result_id}]}


def _collect_operand_ids(ops: Sequence[Any]) -> set[int]:
    return {value_id for op in ops for key in ("I", "regions") for value_id in _collect_value_ids(op.get(key))}


def _collect_value_ids(node: Any) -> list[int]:
    if isinstance(node, dict):
        return [node["%"]] if "%" in node else _collect_value_ids(list(node.values()))
    return [value_id for item in node for value_id in _collect_value_ids(item)] if isinstance(node, list) else []


def _replace_value_ids(node: Any, new_ids: Mapping[int, int]) -> Any:
    if isinstance(node, dict):
        return {
            key: new_ids.get(item, item) if key == "%" else _replace_value_ids(item, new_ids)
            for key, item in node.items()
        }
    return [_replace_value_ids(item, new_ids) for item in node] if isinstance(node, list) else node
