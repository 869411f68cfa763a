import functools

import paddle
import paddle.nn.functional as F


def tensor_inputs(fn):
    @functools.wraps(fn)
    def checked(*args):
        for arg in args:
            if not isinstance(arg, paddle.Tensor):
                raise TypeError("controller terms must be tensors")
        return fn(*args)

    return checked


@tensor_inputs
def pid_terms(error, gains):
    return gains[0] * error[-1] + gains[1] * error.sum() + gains[2] * (error[-1] - error[-2])


def valve_position(measured, setpoint, gains):
    return F.sigmoid(pid_terms(setpoint - measured, gains))


def case():
    paddle.seed(48)
    return {
        "target": valve_position,
        "inputs": [(paddle.randn([6]), paddle.to_tensor(0.5), paddle.rand([3]))],
        "input_spec": None,
    }
