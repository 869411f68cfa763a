import paddle
import paddle.nn.functional as F


class Route:
    def __init__(self, waypoints):
        self.pending = waypoints

    def advance(self):
        self.pending.pop(0)


def steer(position, first, second):
    route = Route([first, second])
    goal = paddle.where(paddle.linalg.norm(first - position) < 0.5, route.pending[1], first)
    return F.normalize(goal - position, axis=0)


def case():
    paddle.seed(40)
    first, second = paddle.to_tensor([1.0, 0.0]), paddle.to_tensor([3.0, 4.0])
    return {
        "target": steer,
        "inputs": [(paddle.to_tensor([0.9, 0.1]), first, second), (paddle.to_tensor([-2.0, 1.0]), first, second)],
        "input_spec": None,
    }
