"""Bodies of `forward` whose first calls match. `# <-` marks the line of a fault."""

LAYER = """
import bisect, itertools, math, random, time
def copy_into(buffer, value):
    paddle.assign(value, buffer)
class Gate(nn.Layer):
    def forward(self, x, offset, step):
        if step % 1000 == 999:
            print(step)
        return x + offset
class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.step, self.stats, self.history = 0, {"calls": 0, "scale": 2}, []
        self.rng, self.ticks, self.drop_rate = random.Random(0), itertools.count(1), 0.0
        self.register_buffer("average", paddle.zeros([2]))
        self.global_step, self.warmup, self.milestones, self.last_step = 50, 10, [20, 30], 0
        self.config, self.factor, self.epsilon = {"warmup": 10, "end": 1000, "period": 1}, 1.0, 0.04
        self.gate, self.gates = Gate(), nn.LayerList([Gate()])
    @property
    def progress(self):
        return self.global_step / self.warmup
    def scale(self, x, step):
        if step % 1000 == 0:
            print(step)
        return x * 2
    def multiply(self, x, factor):
        return x * factor
    def get_pair(self, x):
        return x * 2, self.step // 1000
    def is_due(self):
        return self.step % 1000 == 0
    def is_warming_up(self, step):
        return step < self.warmup
    def decay(self):
        self.factor *= 0.5
    def update_average(self, x):
        paddle.assign(x, self.average)
    def update_periodically(self, x):
        if self.step % 1000:
            return
        paddle.assign(x, self.average)
    def log(self, x, message):
        self.message = message
        return x
    def log_periodically(self, x):
        if self.step % 1000:
            return x
        print(self.step)
        return x
    def forward(self, x):
"""
FROZEN_VALUES = {
    "data dependence": "self.step += 1  # <-\nreturn x * 0.5 ** (self.step // 1000)",
    "read before the increment": "y = x * (1 + self.step // 1000)\nself.step += 1  # <-\nreturn y",
    "hidden by a layer scale": "self.step += 1  # <-\nhidden = x + self.step\nreturn x + 1e-9 * hidden",
    "branch that has not run": "self.step += 1  # <-\nif self.step > 1000:\n    x = x * 2\nreturn x + 1",
    "condition in a method": "self.step += 1  # <-\nif self.is_due():\n    return x * 2\nreturn x + 1",
    "periodic buffer update": """
        self.step += 1  # <-
        if self.step % 1000 == 0:
            paddle.assign(x, self.average)
        return x + 1
    """,
    "counter in a dict": "self.stats['calls'] += 1  # <-\nreturn x * (self.stats['calls'] // 99)",
    "iterator": "if next(self.ticks) % 1000 == 0:  # <-\n    x = -x\nreturn x + 1",
    "threshold on an iterator": "return x * 2 if next(self.ticks) > 5000 else x  # <-",
    "rare draw": "if random.random() < 1e-9:  # <-\n    return x + 1\nreturn x * 3",
    "rare draw of the model's generator": "return x * (3 if self.rng.random() < 1e-9 else 2)  # <-",
    "clock": "if time.time() > 1e12:  # <-\n    x = x * 0\nreturn x + 1",
    "schedule before its plateau": "self.global_step += 1  # <-\nreturn x * min(self.global_step // 1000, 3)",
    "clamp that releases later": "self.global_step += 1  # <-\nreturn x * max(self.global_step - 1000, 1)",
    "bound in a dict": "self.global_step += 1  # <-\nreturn x * (2 if self.global_step > self.config['end'] else 1)",
    "later milestone": "self.global_step += 1  # <-\nif self.global_step in (5, 900):\n    x = x * 2\nreturn x + 1",
    "index into a schedule": """
        self.global_step += 1  # <-
        return x * self.milestones[min(self.global_step // 1000, 1)]
    """,
    "computed argument": "self.step += 1  # <-\nreturn self.multiply(x, 1 + self.step // 1000)",
    "keyword argument": "self.step += 1  # <-\nreturn self.multiply(factor=1 + self.step // 1000, x=x)",
    "argument of a sublayer": "self.step += 1  # <-\nreturn self.gate(x, self.step // 1000, 0)",
    "property": "self.global_step += 1  # <-\nreturn x * (1 + int(self.progress / 100))",
    "item of a result": "self.step += 1  # <-\ny, epoch = self.get_pair(x)\nreturn y + epoch",
    "method in a branch that has not run": """
        self.step += 1  # <-
        if self.step % 1000 == 0:
            self.decay()
        return x * self.factor
    """,
    "attribute that the next call reads": """
        y = x * self.factor
        self.step += 1  # <-
        if self.step % 1000 == 0:
            self.factor = 0.5
        return y
    """,
    "buffer update in a method that has not run": """
        self.step += 1  # <-
        if self.step % 1000 == 0:
            self.update_average(x)
        return x + 1
    """,
    "buffer update in a function that has not run": """
        self.step += 1  # <-
        if self.step % 1000 == 0:
            copy_into(self.average, x)
        return x + 1
    """,
    "buffer update after an early return": "self.step += 1  # <-\nself.update_periodically(x)\nreturn x + 1",
    "buffer update on the line of its condition": """
        self.step += 1  # <-
        if self.step % 1000 == 0: paddle.assign(x, self.average)
        return x + 1
    """,
    "statement after a return that has not run": """
        self.step += 1  # <-
        if self.step > 1000:
            return x
        x = paddle.ones([2])
        return x
    """,
    "loop that ends early in later calls": """
        self.step += 1  # <-
        for _ in range(2):
            if self.step > 1000:
                break
            x = x * 2
        return x
    """,
    "counter that resets": "self.step += 1  # <-\nif self.step >= 1000:\n    self.step, x = 0, x * 2\nreturn x + 1",
    "interval since the last update": """
        self.step += 1  # <-
        if self.step - self.last_step > 1000:
            self.last_step, x = self.step, x * 2
        return x + 1
    """,
    "decay that crosses a threshold": "self.epsilon *= 0.99  # <-\nreturn x * (2 if self.epsilon < 1e-4 else 1)",
    "item that a branch assigns": """
        self.step += 1  # <-
        if self.step > 1000:
            self.config['period'] = 2
        return x * self.config['period']
    """,
    "rare integer draw": "if np.random.randint(0, 10**9) == 0:  # <-\n    x = -x\nreturn x + 1",
    "item that a branch appends": """
        self.step += 1  # <-
        outputs = [x]
        if self.step > 1000:
            outputs.append(x * 2)
        return paddle.add_n(outputs)
    """,
    "count of passed milestones": """
        self.global_step += 1  # <-
        return x * 0.1 ** sum(self.global_step >= milestone for milestone in [20, 200])
    """,
    "bisection before the last milestone": """
        self.global_step += 1  # <-
        return x * 0.1 ** bisect.bisect([20, 200], self.global_step)
    """,
    "unpacked keyword argument": """
        self.step += 1  # <-
        options = dict(offset=self.step // 1000, step=0)
        return self.gate(x, **options)
    """,
    "training flag in a branch that has not run": """
        self.step += 1  # <-
        if self.step > 1000:
            if self.training:
                x = x * 3
        return x + 1
    """,
}
LOST_WRITES = {
    "lost write within the tolerance": "y = x * 1000\ny.add_(x * 0.01)  # <-\nreturn y",
    "lost write before a zero gate": "y = x * 2\ny.add_(x)  # <-\nreturn x + 0 * y",
    "lost clip that these inputs do not need": "y = x * 2\ny.clip_(0, 100)  # <-\nreturn y",
}
CORRECT = {
    "logging counter": """
        self.step += 1
        if self.step % 1000 == 0:
            text = str(self.step)
            print(text)
        return x + 1
    """,
    "counter that a callee only logs": "self.step += 1\nreturn self.scale(x, self.step)",
    "another item of the dict": "self.stats['calls'] += 1\nreturn x * self.stats['scale']",
    "counter past its bound": "self.step += 1\nif self.step < 1:\n    x = x * 0\nreturn x + 1",
    "counter that each call resets": "self.step = 0\nself.step += 1\nreturn x * self.step",
    "growing list": "self.history.append(2)\nreturn x * self.history[-1]",
    "drop rate of 0": "draw = random.uniform(0, 1)\nif draw < self.drop_rate:\n    return x + 1\nreturn x * 3",
    "draw in eval mode": "draw = random.random()\nif not self.training and draw < 0.5:\n    x = -x\nreturn x * 3",
    "seeded draw": "np.random.seed(0)\nreturn x * float(np.random.rand())",
    "timing": "start = time.time()\ny = x * 2\nself.seconds = time.time() - start\nreturn y",
    "lost write that nothing reads": "y = x * 2\nz = y + 1\ny.add_(x)\nreturn z.reshape(y.shape)",
    "item assignment": "y = x * 2\ny[0] = 2.0\nreturn y",
    "saturated schedule": "self.global_step += 1\nreturn x * min(self.global_step / self.warmup, 1)",
    "saturated schedule in steps": """
        self.global_step += 1
        ratio = self.global_step / self.warmup
        scale = min(1.0, ratio)
        return x * scale
    """,
    "saturated schedule read before the increment": """
        y = x * min(self.global_step / self.warmup, 1)
        self.global_step += 1
        return y
    """,
    "saturated cosine schedule": """
        self.global_step += 1
        return x * math.cos(math.pi * min(self.global_step, self.warmup) / self.warmup)
    """,
    "saturated property": "self.global_step += 1\nreturn x * min(self.progress, 1)",
    "saturated decay": "self.global_step += 1\nreturn x * max(0.1, 1 - self.global_step / self.warmup)",
    "saturated exponential decay": "self.epsilon *= 0.99\nreturn x * max(self.epsilon, 0.05)",
    "NumPy clip": "self.global_step += 1\nreturn x * float(np.clip(self.global_step / self.warmup, 0, 1))",
    "NumPy interpolation": "self.global_step += 1\nreturn x * float(np.interp(self.global_step, [0, 10], [0, 1]))",
    "tensor clip": """
        self.global_step += 1
        ratio = paddle.full([1], self.global_step / self.warmup)
        return x * ratio.clip(max=1)
    """,
    "conditional expression past its bound": """
        self.global_step += 1
        return x * (self.global_step / 10 if self.global_step + 1 <= 10 else 1)
    """,
    "chained comparison past its bound": """
        self.global_step += 1
        if 0 < self.global_step < self.warmup:
            x = x * 0
        return x + 1
    """,
    "past a bound in a dict": """
        self.global_step += 1
        if self.global_step < self.config['warmup']:
            x = x * 0
        return x + 1
    """,
    "past a bound that is not recorded": """
        self.global_step += 1
        if self.global_step < sum(self.milestones):
            x = x * 0
        return x + 1
    """,
    "past a bound in a method": """
        self.global_step += 1
        if self.is_warming_up(self.global_step):
            x = x * 0
        return x + 1
    """,
    "past all milestones": """
        self.global_step += 1
        if self.global_step in self.milestones:
            x = x * 2
        return x + 1
    """,
    "last item of a schedule": """
        self.global_step += 1
        return x * self.milestones[min(self.global_step, len(self.milestones) - 1)]
    """,
    "saturated counter in a dict": "self.stats['calls'] += 1\nreturn x * min(self.stats['calls'], 1)",
    "countdown past zero": "self.step -= 1\nif self.step > 0:\n    x = x * 0\nreturn x + 1",
    "period of 1": "self.step += 1\nif self.step % 1 == 0:\n    x = x * 2\nreturn x + 1",
    "period of 1 in a dict": """
        self.step += 1
        if self.step % self.config['period'] == 0:
            self.update_average(x)
        return x + 1
    """,
    "period that divides the increment": "self.step += 2\nreturn x * (1 + self.step % 2)",
    "cyclic counter below its bound": "self.step = (self.step + 1) % 4\nreturn x * (2 if self.step > 10 else 1)",
    "difference of two counters": "previous = self.step\nself.step += 1\nreturn x * (self.step - previous)",
    "weight of 0": "self.step += 1\nreturn x + self.drop_rate * self.step",
    "noise of scale 0": """
        return x + self.drop_rate * random.gauss(0, 1) + random.uniform(-self.drop_rate, self.drop_rate)
    """,
    "draw below a probability of 1": """
        if np.random.randint(0, 4) < 4 and random.random() < 1:
            x = x * 2
        return x + 1
    """,
    "computed argument that a callee only logs": "self.step += 1\nreturn self.scale(x, self.step + 1)",
    "message that a callee only logs": "self.step += 1\nreturn self.log(x, f'step {self.step}')",
    "argument that equals the counter": "self.step += 1\nreturn self.gate(x, 2, self.step)",
    "counter that an indexed sublayer only logs": "self.step += 1\nreturn self.gates[0](x, 2, step=self.step)",
    "logging helper with an early return": "self.step += 1\nreturn self.log_periodically(x) + 1",
    "logging helper in a branch that has not run": """
        self.step += 1
        if self.step % 1000 == 0:
            x = self.log(x, 'due')
        return x + 1
    """,
    "logging helper in a branch that has run": """
        self.step += 1
        if self.step < 1000:
            x = self.log(x, 'early')
        return x + 1
    """,
    "flag that disables a branch": """
        self.step += 1
        if self.step % 1000 == 0:
            if self.drop_rate > 0:
                self.decay()
        return x * self.factor
    """,
    "tuple assignment": "self.step += 1\ny, count = x * 2, self.step\nreturn y",
    "other item of a result": "self.step += 1\ny, _ = self.get_pair(x)\nreturn y",
    "other item of a local dict": "self.step += 1\nlogs = {'y': x * 2}\nlogs['step'] = self.step\nreturn logs['y']",
    "other item through get": "self.stats['calls'] += 1\nreturn x * self.stats.get('scale')",
    "shape of a tainted tensor": """
        self.step += 1
        hidden = x + self.step
        return x.reshape(hidden.shape) + paddle.zeros_like(hidden)
    """,
    "other item than a branch assigns": """
        self.step += 1
        if self.step % 1000 == 0:
            self.stats['calls'] = self.step
        if self.step < 1000:
            self.config['end'] = 0
        return x * self.stats['scale'] * self.config['period']
    """,
    "count of milestones that have all passed": """
        self.global_step += 1
        return x * 0.1 ** sum(self.global_step >= milestone for milestone in self.milestones)
    """,
    "bisection after the last milestone": """
        self.global_step += 1
        return x * 0.1 ** bisect.bisect(self.milestones, self.global_step)
    """,
    "remainder of divmod by 1": """
        self.step += 1
        _, remainder = divmod(self.step, 1)
        return x * (1 + remainder)
    """,
    "assignment in both branches": """
        self.step += 1
        if self.step % 1000 == 0:
            y = x * 2
            print(self.step)
        else:
            y = x * 2
        return y
    """,
    "unpacked argument that a sublayer only logs": """
        self.step += 1
        options = dict(offset=1, step=self.step)
        return self.gate(x, **options)
    """,
    "eval flag in a branch that has not run": """
        self.step += 1
        if self.step > 1000:
            if not self.training:
                x = x * 3
        return x + 1
    """,
}
