import numpy as np
import paddle
import paddle.nn as nn


def since_new_moon(dates):
    reference = paddle.full_like(dates, 2451550.1)
    return (dates - reference).astype("float32")


class TideModel(nn.Layer):
    def __init__(self):
        super().__init__()
        self.height = nn.Linear(2, 1)

    def forward(self, dates):
        phase = since_new_moon(dates) * 12.14
        return self.height(paddle.stack([paddle.sin(phase), paddle.cos(phase)], axis=1))


def case():
    paddle.seed(83)
    return {
        "target": TideModel(),
        "inputs": [(paddle.to_tensor(np.array([2451551.0, 2451552.25, 2451553.5])),)],
        "input_spec": None,
    }
