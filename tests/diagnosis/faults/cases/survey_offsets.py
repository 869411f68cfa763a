from dataclasses import dataclass

import numpy as np
import paddle


@dataclass
class Frame:
    east: float
    north: float


def local_frame(points):
    centre = points.mean(axis=0)
    return Frame(float(centre[0]), float(centre[1]))


def survey_offsets(points):
    frame = local_frame(points)
    east = points[:, 0] - frame.east
    north = points[:, 1] - frame.north
    return paddle.sqrt(east * east + north * north)


def case():
    paddle.seed(43)
    origin = paddle.to_tensor(np.array([4512345.678, 5712345.321]))
    return {"target": survey_offsets, "inputs": [(origin + paddle.rand([4, 2]).astype("float64"),)], "input_spec": None}
