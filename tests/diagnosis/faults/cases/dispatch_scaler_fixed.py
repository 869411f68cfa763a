import paddle

DECODERS = {
    paddle.Tensor: lambda colour: colour**2.2,
    paddle.pir.Value: lambda colour: colour**2.2,
    list: lambda colour: paddle.to_tensor(colour) ** 2.2,
}


def linearize(colour):
    decode = DECODERS.get(type(colour), lambda same: same)
    return decode(colour)


def luminance(image):
    linear = linearize(image)
    return (linear * paddle.to_tensor([0.21, 0.72, 0.07])).sum(axis=-1)


def case():
    paddle.seed(41)
    return {"target": luminance, "inputs": [(paddle.rand([2, 2, 3]),)], "input_spec": None}
