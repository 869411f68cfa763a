import paddle
import paddle.nn as nn

STOP_IDS = (0, 2)


class StepDecoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(6, 4)
        self.cell = nn.GRUCell(4, 4)
        self.out = nn.Linear(4, 6)

    def forward(self, token, state):
        logits = self.out(state)
        if token not in STOP_IDS:
            state, _ = self.cell(self.embed(token), state)
            logits = self.out(state)
        return logits, state


def case():
    paddle.seed(52)
    return {
        "target": StepDecoder(),
        "inputs": [(paddle.to_tensor([3]), paddle.randn([1, 4])), (paddle.to_tensor([2]), paddle.randn([1, 4]))],
        "input_spec": None,
    }
