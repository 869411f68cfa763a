import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class Suppress(nn.Layer):
    def __init__(self, banned):
        super().__init__()
        self.banned = banned

    def forward(self, logits):
        logits[:, self.banned] = -1e4
        return logits


class NextToken(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(6, 4)
        self.out = nn.Linear(4, 6)
        self.suppress = Suppress(2)

    def forward(self, prefix):
        logits = self.out(self.embed(prefix).mean(axis=1))
        return F.softmax(self.suppress(logits) / 0.7)


def case():
    paddle.seed(23)
    return {"target": NextToken(), "inputs": [(paddle.randint(0, 6, [2, 3]),)], "input_spec": None}
