import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class Vad(nn.Layer):
    def __init__(self):
        super().__init__()
        self.encode = nn.Linear(4, 3)

    def forward(self, chunk):
        if chunk.abs().max() < 0.2:
            return None
        return self.encode(chunk)


class Transcriber(nn.Layer):
    def __init__(self):
        super().__init__()
        self.vad = Vad()
        self.out = nn.Linear(3, 5)

    def forward(self, chunk):
        speech = self.vad(chunk)
        if speech is None:
            speech = paddle.zeros([2, 3])
        return F.softmax(self.out(speech))


def case():
    paddle.seed(28)
    return {
        "target": Transcriber(),
        "inputs": [(paddle.randn([2, 4]),), (paddle.randn([2, 4]) * 0.01,)],
        "input_spec": None,
    }
