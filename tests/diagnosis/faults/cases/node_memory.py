import paddle
import paddle.nn as nn


class NodeMemory(nn.Layer):
    def __init__(self):
        super().__init__()
        self.update = nn.GRUCell(2, 3)

    def forward(self, memory, touched, messages):
        memory = memory * 0.9
        fresh, _ = self.update(messages, paddle.gather(memory, touched))
        paddle.scatter_(memory, touched, fresh)
        return memory


def case():
    paddle.seed(46)
    return {
        "target": NodeMemory(),
        "inputs": [(paddle.randn([5, 3]), paddle.to_tensor([1, 3]), paddle.randn([2, 2]))],
        "input_spec": None,
    }
