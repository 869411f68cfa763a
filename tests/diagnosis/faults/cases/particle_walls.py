import paddle


class Particles:
    def __init__(self, state):
        self.state = state

    @property
    def velocity(self):
        return self.state[:, 2:]


def bounce(particles):
    below = particles.state[:, 1] < 0.0
    upward = paddle.where(below, particles.velocity[:, 1].abs(), particles.velocity[:, 1])
    particles.velocity[:, 1] = upward


def particle_step(state):
    particles = Particles(state + paddle.to_tensor([0.0, 0.0, 0.0, -0.1]))
    bounce(particles)
    return particles.state[:, :2] + 0.1 * particles.velocity


def case():
    paddle.seed(41)
    return {
        "target": particle_step,
        "inputs": [(paddle.to_tensor([[0.0, 1.0, 0.5, -1.0], [1.0, -0.1, 0.2, -2.0]]),)],
        "input_spec": None,
    }
