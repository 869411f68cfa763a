import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class Centering(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("centre", paddle.zeros([4]))

    def forward(self, logits):
        targets = F.softmax((logits - self.centre) / 0.5)
        self.centre = 0.7 * self.centre + 0.3 * logits.mean(axis=0)
        return targets


def case():
    paddle.seed(14)
    return {"target": Centering(), "inputs": [(paddle.randn([3, 4]),) for _ in range(3)], "input_spec": None}
