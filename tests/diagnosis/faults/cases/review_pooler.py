import paddle
import paddle.nn as nn
import paddle.nn.functional as F
from paddle.static import InputSpec

POOLERS = {
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.sum(axis=1) / states.shape[1],
}


class ReviewClassifier(nn.Layer):
    def __init__(self, kinds=("max", "mean")):
        super().__init__()
        self.embed = nn.Embedding(30, 4)
        self.kinds = kinds
        self.out = nn.Linear(4 * len(kinds), 2)

    def forward(self, tokens):
        states = paddle.tanh(self.embed(tokens))
        pooled = [POOLERS[kind](states) for kind in self.kinds]
        return F.softmax(self.out(paddle.concat(pooled, axis=-1)))


def case():
    paddle.seed(34)
    return {
        "target": ReviewClassifier(),
        "inputs": [(paddle.randint(0, 30, [2, 6]),)],
        "input_spec": [InputSpec([None, None], "int64")],
    }
