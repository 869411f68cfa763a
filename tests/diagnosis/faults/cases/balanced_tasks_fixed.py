import paddle
import paddle.nn as nn
import paddle.nn.functional as F


def balance(losses):
    total = 0.0
    for loss in losses:
        scale = loss.detach()
        total = total + loss / scale
    return total


class TwoTasks(nn.Layer):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Linear(3, 4)
        self.age, self.weight_kg = nn.Linear(4, 1), nn.Linear(4, 1)

    def forward(self, x, age, kilos):
        shared = paddle.tanh(self.trunk(x))
        return balance([F.mse_loss(self.age(shared), age), F.mse_loss(self.weight_kg(shared), kilos)])


def case():
    paddle.seed(53)
    return {
        "target": TwoTasks(),
        "inputs": [(paddle.randn([4, 3]), paddle.rand([4, 1]), paddle.rand([4, 1]))],
        "input_spec": None,
        "grad": True,
    }
