import paddle


def nearest_template(patch, templates):
    lowest = paddle.to_tensor(1e9)
    best = paddle.zeros_like(patch)
    for index in range(3):
        error = (patch - templates[index]).square().sum()
        if error < lowest:
            lowest = error
            best = templates[index]
    return patch - best


def case():
    paddle.seed(13)
    return {"target": nearest_template, "inputs": [(paddle.randn([4]), paddle.randn([3, 4]))], "input_spec": None}
