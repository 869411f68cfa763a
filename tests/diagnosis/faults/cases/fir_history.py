import paddle
import paddle.nn as nn


class History(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("taps", paddle.zeros([4]))

    def forward(self, sample):
        kept = self.taps[1:]
        self.taps = paddle.concat([kept, sample])
        return self.taps * 1.0


class EchoCanceller(nn.Layer):
    def __init__(self):
        super().__init__()
        self.history = History()
        self.filter = nn.Linear(4, 1)

    def forward(self, far, near):
        return near - self.filter(self.history(far))


def case():
    paddle.seed(13)
    return {
        "target": EchoCanceller(),
        "inputs": [(paddle.randn([1]), paddle.randn([1])) for _ in range(3)],
        "input_spec": None,
    }
