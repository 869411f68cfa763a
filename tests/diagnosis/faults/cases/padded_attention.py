import paddle
import paddle.nn as nn
import paddle.nn.functional as F


def hide_padding(scores, ids):
    padding = (ids == 0).unsqueeze(1).expand_as(scores)
    scores.masked_fill_(padding, -1e4)


class SelfAttention(nn.Layer):
    def __init__(self, width):
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.scale = width**-0.5

    def forward(self, x, ids):
        scores = paddle.matmul(self.query(x), self.key(x), transpose_y=True)
        scores *= self.scale
        hide_padding(scores, ids)
        return paddle.matmul(F.softmax(scores), x)


class IntentModel(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(9, 4)
        self.attention = SelfAttention(4)
        self.head = nn.Linear(4, 3)

    def forward(self, ids):
        states = self.attention(self.embed(ids), ids)
        return self.head(states[:, 0])


def case():
    paddle.seed(92)
    return {"target": IntentModel(), "inputs": [(paddle.to_tensor([[4, 2, 7, 0], [5, 1, 0, 0]]),)], "input_spec": None}
