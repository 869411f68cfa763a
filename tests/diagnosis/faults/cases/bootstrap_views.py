import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class Bootstrap(nn.Layer):
    def __init__(self):
        super().__init__()
        self.online = nn.Linear(4, 3)
        self.predict = nn.Linear(3, 3)

    def agreement(self, source, target):
        wanted = self.online(target).data
        return F.cosine_similarity(self.predict(self.online(source)), wanted).mean()

    def forward(self, left, right):
        return 2.0 - self.agreement(left, right) - self.agreement(right, left)


def case():
    paddle.seed(9)
    return {
        "target": Bootstrap(),
        "inputs": [(paddle.randn([3, 4]), paddle.randn([3, 4]))],
        "input_spec": None,
        "grad": True,
    }
