"""Models with real faults of paddle2onnx 2.1.0, and their correct counterparts."""

import paddle
import paddle.nn.functional as F


class Block(paddle.nn.Layer):
    def __init__(self, width=8, approximate=False, beta=1, slope=0.1):
        super().__init__()
        self.fc, self.head = paddle.nn.Linear(4, width), paddle.nn.Linear(width, 2)
        self.approximate, self.beta, self.slope = approximate, beta, slope

    def forward(self, x):
        first, second = paddle.split(self.fc(x), 2, axis=1)
        hidden = F.gelu(paddle.concat([second, first], axis=1) * 3, approximate=self.approximate)
        hidden = F.leaky_relu(hidden - 0.5, self.slope)
        scores = self.head(hidden)
        return {"scores": scores, "rates": F.softplus(scores, beta=self.beta)}


def gelu_in_branch(x):
    if x.abs().sum() < 0:
        y = F.gelu(x, approximate=True)
    else:
        y = x * 2
        y = F.gelu(y, approximate=True) * 2
    return y.tanh()


def kthvalue_in_branch(x):
    y = x.sum(axis=1)
    if x.abs().sum() < 0:
        y = paddle.kthvalue(x, 2)[0]
    return y * 2


def double_until_large(x):
    x = x.abs() + 1
    while x.sum() < 100:
        x = x * 2
    return x * 3


def subtract_in_order(minuend, subtrahend):
    return minuend - subtrahend


def scale_on_host(x):
    return x * 2 + paddle.to_tensor(x.numpy() * 0)


def double(x):
    return x * 2


def triple(x):
    return x * 3
