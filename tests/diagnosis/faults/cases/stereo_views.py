import paddle
import paddle.nn as nn
from paddle.static import InputSpec


class ViewFusion(nn.Layer):
    def __init__(self):
        super().__init__()
        self.encode = nn.Linear(4, 3)

    def forward(self, views):
        codes = [paddle.tanh(self.encode(view)) for view in views]
        return paddle.stack(codes).max(axis=0)


def case():
    paddle.seed(77)
    inputs = [([paddle.randn([2, 4]) for _ in range(3)],)]
    return {
        "target": ViewFusion(),
        "inputs": inputs,
        "input_spec": [[InputSpec([None, 4]), InputSpec([None, 4])]],
    }
