import paddle
import paddle.nn as nn
import paddle.nn.functional as F
from paddle.static import InputSpec


def pyramid(image):
    yield image
    while image.shape[3] > 2:
        image = F.avg_pool2d(image, 2)
        yield image


class MultiScaleLoss(nn.Layer):
    def forward(self, restored, clean):
        loss = paddle.zeros([])
        for level in pyramid(restored - clean):
            loss = loss + level.abs().mean()
        return loss


def case():
    paddle.seed(70)
    return {
        "target": MultiScaleLoss(),
        "inputs": [(paddle.rand([1, 1, 8, 8]), paddle.rand([1, 1, 8, 8]))],
        "input_spec": [InputSpec([1, 1, None, None]), InputSpec([1, 1, None, None])],
    }
