import paddle
import paddle.nn as nn
import paddle.nn.functional as F


class Refiner(nn.Layer):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.norm = nn.LayerNorm(4)

    def forward(self, hidden):
        return self.norm(hidden + F.gelu(self.layer(hidden)))


class SharedDepthEncoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(7, 4)
        self.refiner = Refiner()
        self.pool = nn.Linear(4, 2)

    def forward(self, ids, depth):
        hidden = self.embed(ids)
        all_states = ()
        for _ in range(depth):
            hidden = self.refiner(hidden)
            all_states = all_states + (hidden,)
        mixed = paddle.stack(all_states).mean(axis=0)
        return self.pool(mixed[:, 0])


def case():
    paddle.seed(17)
    model = SharedDepthEncoder()
    model.eval()
    return {"target": model, "inputs": [(paddle.to_tensor([[1, 5, 2]]), paddle.to_tensor(3))], "input_spec": None}
