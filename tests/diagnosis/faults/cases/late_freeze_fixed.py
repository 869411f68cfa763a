import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class SelfDistill(nn.Layer):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Linear(3, 4)
        self.head = nn.Linear(4, 2)
        self.probe = nn.Linear(4, 2)

    def probe_logits(self, features):
        features = features.detach()
        return self.probe(features)

    def forward(self, x, labels):
        features = paddle.tanh(self.backbone(x))
        main = F.cross_entropy(self.head(features), labels)
        return main + F.cross_entropy(self.probe_logits(features), labels)


def case():
    paddle.seed(17)
    return {
        "target": SelfDistill(),
        "inputs": [(paddle.randn([4, 3]), paddle.to_tensor([0, 1, 1, 0]))],
        "input_spec": None,
        "grad": True,
    }
