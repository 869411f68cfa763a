import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class Expert(nn.Layer):
    def __init__(self, hidden):
        super().__init__()
        self.up = nn.Linear(4, hidden)
        self.down = nn.Linear(hidden, 4)

    def forward(self, x):
        return self.down(F.relu(self.up(x)))


class DayNightEnhancer(nn.Layer):
    def __init__(self):
        super().__init__()
        self.day = Expert(3)
        self.night = Expert(8)
        self.norm = nn.LayerNorm(4)

    def forward(self, pixels):
        brightness = pixels.mean()
        if brightness < 0.3:
            expert = self.night
        else:
            expert = self.day
        change = expert(pixels)
        return self.norm(pixels + change)


def case():
    paddle.seed(41)
    return {
        "target": DayNightEnhancer(),
        "inputs": [(paddle.rand([5, 4]) * 0.2,), (paddle.rand([5, 4]) + 0.3,)],
        "input_spec": None,
    }
