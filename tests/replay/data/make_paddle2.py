"""Writes `paddle2.pdmodel` and `paddle2.pdiparams`. Run it with Paddle 2.6.2; the tests import only the model."""

from pathlib import Path

import numpy as np
import paddle


class Difference(paddle.nn.Layer):
    def __init__(self, threshold=1):
        super().__init__()
        self.fc, self.threshold = paddle.nn.Linear(3, 2), threshold
        self.fc.weight.set_value(np.arange(6, dtype="float32").reshape(3, 2) / 4 - 0.5)

    def forward(self, a, b):
        y = self.fc(a - b)
        if y.sum() > 0:
            y = y * 2
        return y, paddle.nn.functional.softplus(y, threshold=self.threshold)


if __name__ == "__main__":
    prefix = Path(__file__).with_name("paddle2")
    paddle.jit.save(Difference(), str(prefix), [paddle.static.InputSpec([None, 3], name=name) for name in "ab"])
    prefix.with_suffix(".pdiparams.info").unlink()
    program = paddle.base.core.ProgramDesc(prefix.with_suffix(".pdmodel").read_bytes())
    for block in map(program.block, range(program.num_blocks())):
        for op in map(block.op, range(block.op_size())):
            op.remove_attr("op_callstack")  # it has the paths of the machine
    prefix.with_suffix(".pdmodel").write_bytes(program.serialize_to_string())
