import paddle


def tail_mean(losses, share):
    count = round(share.item() * losses.shape[0])
    worst, _ = paddle.topk(losses, count)
    return worst.mean()


def case():
    paddle.seed(82)
    return {"target": tail_mean, "inputs": [(paddle.rand([10]), paddle.to_tensor(0.3))], "input_spec": None}
