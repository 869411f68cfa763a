import paddle
import paddle.nn as nn


class Level(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("level", paddle.ones([3]))

    def forward(self, prices):
        old, self.level = self.level, 0.7 * self.level + 0.3 * prices
        return {"old": old, "new": self.level}


class HoltForecast(nn.Layer):
    def __init__(self):
        super().__init__()
        self.smooth = Level()

    def forward(self, prices):
        levels = self.smooth(prices)
        trend = levels["new"] - levels["old"]
        return levels["new"] + 4.0 * trend


def case():
    paddle.seed(45)
    return {"target": HoltForecast(), "inputs": [(paddle.rand([3]) + 2,) for _ in range(2)], "input_spec": None}
