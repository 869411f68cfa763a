"""Imports a live Paddle program into dy2lab's IR, with the source location and the layer of each op."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from paddle.base import core, framework
from paddle.nn.layer import layers

from ...base.span import Span
from ...importer import import_program
from ...ir.graph import Program
from .hooks import get_paddle_release, patch_attribute

FRAME_PATTERN = re.compile(r'File "(.*)", line (\d+)')


@contextmanager
def record_layer_names(paths: Mapping[int, str], by_struct_name: dict[str, str]) -> Iterator[None]:
    """Store in `by_struct_name` the layer path for each struct name, which is Paddle's label for a layer's ops."""
    original = layers.name_struct

    @contextmanager
    def enter_name_struct(prefix: str, layer: Any) -> Iterator[None]:
        with original(prefix):
            if id(layer) in paths:
                by_struct_name[framework._full_name_struct()] = paths[id(layer)]
            yield

    with patch_attribute(
        layers, "name_struct", lambda prefix: enter_name_struct(prefix, sys._getframe(1).f_locals.get("self"))
    ):
        yield


def walk_ops(block: Any, struct_name: str = "") -> Iterator[tuple[Any, str]]:
    """Yield each op in `block` with its struct name. An op in a branch or a loop inherits that of its parent."""
    for op in block.ops:
        op_struct_name = op.str_attr("struct_name") if op.has_attr("struct_name") else struct_name
        yield op, op_struct_name
        for inner_block in op.blocks():
            yield from walk_ops(inner_block, op_struct_name)


def get_op_location(op: Any, is_model_file: Callable[[str], bool]) -> Span | None:
    """Return the innermost location in the stack of `op` that is in a model file, or None."""
    for text in reversed(op.callstack[::2] if op.has_attr("op_callstack") else ()):
        if (frame := FRAME_PATTERN.search(text)) and is_model_file(frame[1]):
            return Span(frame[1], int(frame[2]))
    return None


def write_program(program: Any, path: str) -> None:
    """Write `program` to `path` in Paddle's JSON format."""
    keywords: dict[str, Any] = {"pir_version": 1} if get_paddle_release() == (3, 0) else {}
    core.serialize_pir_program(program, path, **keywords)


def import_live_program(
    program: Any,
    name: str,
    is_model_file: Callable[[str], bool],
    layer_paths: Mapping[str, str],
    parameter_names: Mapping[str, str],
) -> Program:
    """Return `program` in dy2lab's IR. `layer_paths` maps struct names to layer paths."""
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "program.json")
        write_program(program, path)
        with open(path, encoding="utf-8") as file:
            data = json.load(file)
    ops = list(walk_ops(program.global_block()))
    return import_program(
        data,
        name=name,
        spans=[get_op_location(op, is_model_file) for op, _ in ops],
        layers=[layer_paths.get(struct_name, "") for _, struct_name in ops],
        parameter_names=parameter_names,
    )
