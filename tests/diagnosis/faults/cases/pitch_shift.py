import paddle


def retune(pitch, target):
    mean = pitch.mean()
    ratio = mean > 50.0 and target / mean or target / 200.0
    return pitch * ratio


def case():
    paddle.seed(57)
    return {
        "target": retune,
        "inputs": [(paddle.rand([6]) * 100.0 + 100.0, paddle.to_tensor(220.0))],
        "input_spec": None,
    }
