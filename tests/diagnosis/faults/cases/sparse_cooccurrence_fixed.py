import paddle


def propagate(clicks, items):
    return paddle.matmul(clicks, items)


def light_gcn(clicks, items):
    users = propagate(clicks, items) / clicks.sum(axis=1, keepdim=True)
    return paddle.matmul(users, items, transpose_y=True)


def case():
    paddle.seed(61)
    return {
        "target": light_gcn,
        "inputs": [(paddle.to_tensor([[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]), paddle.randn([3, 4]))],
        "input_spec": None,
    }
