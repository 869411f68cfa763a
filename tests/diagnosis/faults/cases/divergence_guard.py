import paddle
import paddle.nn as nn
import paddle.nn.functional as F


def checked(loss):
    if paddle.isnan(loss):
        raise FloatingPointError("the loss is not a number")
    return loss


class Autoencoder(nn.Layer):
    def __init__(self, sparsity=0.1):
        super().__init__()
        self.encode = nn.Linear(5, 2)
        self.decode = nn.Linear(2, 5)
        self.sparsity = sparsity

    def forward(self, x):
        if x.ndim != 2:
            raise ValueError("expected a batch of rows")
        code = F.relu(self.encode(x))
        loss = F.mse_loss(self.decode(code), x) + self.sparsity * code.mean()
        return checked(loss)


def case():
    paddle.seed(86)
    return {"target": Autoencoder(), "inputs": [(paddle.randn([4, 5]),)], "input_spec": None}
