import paddle


def factor(covariance):
    broken = (paddle.linalg.eigvalsh(covariance).min() <= 0).astype("float32")
    return paddle.linalg.cholesky(covariance + 2.0 * broken * paddle.eye(2))


def sigma_points(mean, covariance):
    spread = factor(covariance).t()
    return paddle.concat([mean + spread, mean - spread])


def case():
    paddle.seed(46)
    good, bad = paddle.to_tensor([[2.0, 0.3], [0.3, 1.0]]), paddle.to_tensor([[1.0, 1.5], [1.5, 1.0]])
    return {"target": sigma_points, "inputs": [(paddle.randn([2]), good), (paddle.randn([2]), bad)], "input_spec": None}
