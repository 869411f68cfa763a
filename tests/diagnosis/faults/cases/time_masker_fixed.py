import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class TimeMask(nn.Layer):
    def __init__(self, span):
        super().__init__()
        self.span = span

    def forward(self, mel):
        frames = mel.shape[-1]
        start = paddle.randint(0, frames - self.span, [1])
        index = paddle.arange(frames)
        keep = paddle.logical_or(index < start, index >= start + self.span)
        return mel * keep.astype("float32")


class Acoustic(nn.Layer):
    def __init__(self):
        super().__init__()
        self.mask = TimeMask(3)
        self.conv = nn.Conv1D(4, 6, 3, stride=2)
        self.out = nn.Linear(6, 5)

    def forward(self, mel):
        mel = mel - mel.mean(axis=-1, keepdim=True)
        if self.training:
            mel = self.mask(mel)
        hidden = F.relu(self.conv(mel)).transpose([0, 2, 1])
        return F.log_softmax(self.out(hidden))


def case():
    paddle.seed(83)
    np.random.seed(83)
    return {"target": Acoustic(), "inputs": [(paddle.randn([1, 4, 16]),) for _ in range(4)], "input_spec": None}
