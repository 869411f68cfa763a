"""Translates a Paddle 2 program to the JSON format. `importer/legacy_programs.py` runs this file in a new process."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import paddle
from paddle import _C_ops
from paddle.base import core


def translate_program(output_path: str, error_path: str) -> None:
    """Write the program in standard input to `output_path`, or the first line of an error to `error_path`."""
    try:
        description: Any = core.ProgramDesc(sys.stdin.buffer.read())
        if not description.num_blocks():
            raise ValueError("it has no block")
        program = paddle.pir.translate_to_pir(description)
        paddle.enable_static()
        _replace_feed_ops(program)
        paddle.save(program, output_path)
    except Exception as error:
        Path(error_path).write_text(str(error).strip().partition("\n")[0], "utf-8")


def _replace_feed_ops(program: Any) -> None:
    """Replace the `feed` ops, which `jit.load` rejects and which are stored last first, with `data` ops in order."""
    block = program.global_block()
    feed_ops = [op for op in block.ops if op.name() == "pd_op.feed"]
    with paddle.static.program_guard(program):
        for op in sorted(feed_ops, key=lambda op: op.attrs()["col"]):
            paddle.pir.set_insertion_point(feed_ops[0])
            value = op.result(0)
            value.replace_all_uses_with(_C_ops.data(op.attrs()["name"], value.shape, value.dtype, core.Place()))
    for op in feed_ops:
        block.remove_op(op)
