import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class Neck(nn.Layer):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2D(2, 3, 1)

    def forward(self, features):
        maps = [features] if isinstance(features, paddle.Tensor) else features
        return self.conv(maps[-1])


class SceneTagger(nn.Layer):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Conv2D(1, 2, 3)
        self.neck = Neck()

    def forward(self, image):
        return self.neck(F.relu(self.backbone(image))).mean(axis=[2, 3])


def case():
    paddle.seed(19)
    return {"target": SceneTagger(), "inputs": [(paddle.randn([2, 1, 5, 5]),)], "input_spec": None}
