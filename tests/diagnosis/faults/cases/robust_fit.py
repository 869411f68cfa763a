import paddle
import paddle.nn as nn


class RobustFit(nn.Layer):
    def __init__(self, delta=1.0):
        super().__init__()
        self.line = nn.Linear(3, 1)
        self.penalty = lambda error: error * error / 2 if error < delta else delta * (error - delta / 2)

    def forward(self, x, y):
        error = (self.line(x) - y).abs().mean()
        return self.penalty(error)


def case():
    paddle.seed(89)
    return {"target": RobustFit(), "inputs": [(paddle.randn([5, 3]), paddle.randn([5, 1]))], "input_spec": None}
