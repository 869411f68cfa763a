"""Ordinary training loops under `watch_conversions`: their results are unchanged, and only real faults are reported."""

import gc
import random
import sys
import weakref

import dy2lab
import numpy as np
import psutil
import pytest
from dy2lab.core.engines.workers.supervisor import get_root_directory

pytestmark = pytest.mark.paddle

NET = """
import paddle.nn.functional as F

class Net(nn.Layer):
    def __init__(self, output_size=4):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1D(8), nn.Tanh(), nn.Dropout(0.2))
        self.head = nn.Linear(8, output_size)

    def forward(self, x):
        return self.head(self.body(x))

def build_model(output_size=4, is_static=True):
    model = Net(output_size)
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    return (paddle.jit.to_static(model, full_graph=True) if is_static else model), optimizer
"""
CORRECT_LOOPS = {
    "gan": """
def train():
    (generator, generator_optimizer), (critic, critic_optimizer) = build_model(), build_model(1)
    for _ in range(2):
        fake = generator(paddle.randn([6, 4]))
        (F.softplus(-critic(paddle.randn([6, 4]))) + F.softplus(critic(fake.detach()))).mean().backward()
        critic_optimizer.step()
        F.softplus(-critic(fake)).mean().backward()
        generator_optimizer.step()
        generator_optimizer.clear_grad()
        critic_optimizer.clear_grad()
    return generator, critic
""",
    "fit": """
class Samples(paddle.io.Dataset):
    def __len__(self):
        return 10

    def __getitem__(self, index):
        return np.random.RandomState(index).randn(4).astype("float32"), np.array([index % 4])

def train():
    network, optimizer = build_model()
    model = paddle.Model(network, InputSpec([None, 4], name="x"), InputSpec([None, 1], "int64", "label"))
    model.prepare(optimizer, nn.CrossEntropyLoss())
    model.fit(Samples(), Samples(), batch_size=4, num_workers=1, accumulate_grad_batches=2, verbose=0)
    return (network,)
""",
    "teacher in eval mode, amp, and clearing after the forward pass": """
def train():
    (student, optimizer), teacher = build_model(), paddle.jit.to_static(Net(), full_graph=True)
    teacher.eval()
    scaler = paddle.amp.GradScaler()
    for batch_size in (6, 3):
        x = paddle.randn([batch_size, 4])
        with paddle.amp.auto_cast():
            loss = F.mse_loss(student(x), teacher(x))
        optimizer.clear_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
    return student, teacher
""",
}
FAULTY_LOOPS = {
    "accumulation across a new program": """
def train(is_static):
    model, optimizer = build_model(is_static=is_static)
    for batch_size in (6, 3):
        model(paddle.randn([batch_size, 4])).square().mean().backward()  # <-
    optimizer.step()
    return model
""",
    "skipped branch": """
class Expert(nn.Layer):
    def __init__(self):
        super().__init__()
        self.shared, self.head = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        y = self.shared(x)
        if x.sum() > 0:  # <-
            y = self.head(y)
        return y.mean()

def train(is_static):
    model = paddle.jit.to_static(Expert(), full_graph=True) if is_static else Expert()
    optimizer = paddle.optimizer.AdamW(0.1, parameters=model.parameters())
    for sign in (1, 1, 1, -1):
        model(sign * paddle.ones([2, 4])).backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
    return model
""",
    "python random draw": """
class Noisy(Net):
    def forward(self, x):
        return self.head(self.body(x)) * np.random.rand()  # <-

def train(is_static):
    model = paddle.jit.to_static(Noisy(), full_graph=True) if is_static else Noisy()
    optimizer = paddle.optimizer.SGD(0.1, parameters=model.parameters())
    for _ in range(2):
        model(paddle.randn([6, 4])).square().mean().backward()
        optimizer.step()
    return model
""",
}


def seed_generators(paddle):
    paddle.seed(0)
    np.random.seed(0)
    random.seed(0)


def capture_results(module):
    """Train, and return the weights, the next random numbers, and the number of tensor names that were generated."""
    paddle = module.paddle
    seed_generators(paddle)
    first_name = paddle.to_tensor(0).name
    models = module.train()
    name_count = int(paddle.to_tensor(0).name.rpartition("_")[2]) - int(first_name.rpartition("_")[2])
    weights = [[tensor.numpy().tobytes() for tensor in model.state_dict().values()] for model in models]
    return weights, paddle.rand([]).item(), np.random.rand(), random.random(), name_count


@pytest.mark.parametrize("name", CORRECT_LOOPS)
def test_correct_loop_matches_and_is_unchanged(write_model, name):
    module = write_model(NET + CORRECT_LOOPS[name])
    expected = capture_results(module)
    with dy2lab.watch_conversions() as reports:
        actual = capture_results(module)
    assert [report.verdict for report in reports] == ["match"] * len(expected[0]), reports
    assert any(step.name == "grad(head.weight)" for step in reports[0].steps)
    assert actual == expected


@pytest.mark.parametrize("name", FAULTY_LOOPS)
def test_loop_that_departs_from_the_eager_one_is_reported(write_model, name):
    module = write_model(NET + FAULTY_LOOPS[name])
    seed_generators(module.paddle)
    eager_weight = module.train(is_static=False).head.weight.numpy()
    seed_generators(module.paddle)
    with dy2lab.watch_conversions() as reports:
        static_weight = module.train(is_static=True).head.weight.numpy()
    assert not np.allclose(eager_weight, static_weight, rtol=1e-3)
    assert (reports[0].verdict, [reports[0].findings[0].line]) == ("diverged", module.MARKED), reports


def test_gradient_penalty_is_reported(write_model):
    source = """
def train():
    critic, x = build_model(1)[0], paddle.randn([6, 4])
    x.stop_gradient = False
    (gradient,) = paddle.grad(critic(x).sum(), x, create_graph=True)  # <-
    gradient.square().mean().backward()
"""
    module = write_model(NET + source)
    with dy2lab.watch_conversions() as reports:
        module.train()
    assert [(finding.cause, finding.line) for finding in reports[0].findings] == [("gradient", *module.MARKED)]


def test_checks_become_rare_and_keep_no_process_or_model(write_model):
    module = write_model(NET)
    children = set(psutil.Process().children())
    with dy2lab.watch_conversions() as reports:
        model, _ = module.build_model()
        for step in range(140):
            model.global_step = step
            model(module.paddle.randn([6, 4])).mean().backward()
        reference = weakref.ref(model)
        del model
    gc.collect()
    assert reference() is None and set(psutil.Process().children()) <= children
    assert [call.index for call in reports[0].checked_calls] == [0, 1, 8, 32, 128] and reports[0].call_count == 140


def test_finished_checks_are_freed_without_the_garbage_collector(write_model, request):
    module = write_model(NET)
    model, x = module.build_model()[0], module.paddle.randn([6, 4])
    model(x)
    directories = set(get_root_directory().iterdir())
    request.addfinalizer(gc.enable)
    gc.disable()  # a training loop allocates too few containers to trigger it
    with dy2lab.watch_conversions() as reports:
        for _ in range(9):
            model(x).mean().backward()
    assert len(reports[0].checked_calls) == 3 and len(set(get_root_directory().iterdir()) - directories) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="a spawned worker takes seconds to start")
def test_loop_continues_during_the_eager_run(write_model, tmp_path):
    source = """
import os
import time

PID = os.getpid()

@paddle.jit.not_to_static
def wait_in_worker(path):
    while os.getpid() != PID and not os.path.exists(path):
        time.sleep(0.01)

@paddle.jit.to_static(full_graph=True)
def double(x, path):
    wait_in_worker(path)
    return x * 2
"""
    module, path = write_model(source), tmp_path / "loop_ended"
    with dy2lab.watch_conversions() as reports:
        for _ in range(3):
            module.double(module.paddle.ones([2]), str(path))
        path.touch()
    assert [(call.index, call.verdict) for call in reports[0].checked_calls] == [(0, "match"), (1, "match")], reports


def test_each_of_many_wrapped_blocks_is_compared_with_its_gradients(write_model):
    module = write_model("\ndef build_block():\n    return paddle.jit.to_static(nn.Linear(2, 2), full_graph=True)\n")
    model = module.nn.Sequential(*(module.build_block() for _ in range(7)))
    with dy2lab.watch_conversions() as reports:
        model(module.paddle.ones([1, 2])).sum().backward()
    assert [any(step.name == "grad(weight)" for step in report.steps) for report in reports] == [True] * 7


def test_model_code_has_its_effects_once(write_model, tmp_path, capfd):
    source = """
@paddle.jit.not_to_static
def log(path):
    print("converting")
    with open(path, "a") as file:
        file.write("call\\n")

@paddle.jit.to_static(full_graph=True)
def double(x, path):
    log(path)
    return x * 2
"""
    module, path = write_model(source), tmp_path / "log.txt"
    with dy2lab.watch_conversions() as reports:
        for _ in range(2):
            module.double(module.paddle.ones([2]), str(path))
    assert (reports[0].verdict, path.read_text(), capfd.readouterr().out) == ("match", "call\n", "converting\n")


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, ValueError])
def test_exception_keeps_the_reports(write_model, error_type):
    module = write_model(NET)
    with pytest.raises(error_type), dy2lab.watch_conversions() as reports:
        output = module.build_model()[0](module.paddle.randn([6, 4]))
        raise error_type(output)
    assert [(report.verdict, report.call_count) for report in reports] == [("match", 1)]


def test_call_that_fails_only_once_converted_is_diagnosed(write_model):
    source = """
@paddle.jit.to_static(full_graph=True)
def total(x):
    return sum(x.tolist())  # <-
"""
    module = write_model(source)
    with dy2lab.watch_conversions() as reports:
        with pytest.raises(Exception, match="tolist"):
            module.total(module.paddle.ones([2]))
    assert (reports[0].verdict, [reports[0].findings[0].line]) == ("failed", module.MARKED)


def test_error_in_the_backward_pass_is_located_in_the_model(write_model):
    source = """
@paddle.jit.to_static(full_graph=True)
def shrink(x):
    y = x * 2
    while y.max() > 0.5:  # <-
        y = y * 0.5
    return y.sum()
"""
    module = write_model(source)
    with pytest.raises(ValueError), dy2lab.watch_conversions() as reports:
        module.shrink(module.paddle.to_tensor([1.0, 2.0], stop_gradient=False)).backward()
    assert (reports[0].verdict, [reports[0].findings[0].line]) == ("failed", module.MARKED), reports


def test_call_that_also_fails_eagerly_is_not_a_fault(write_model):
    module = write_model(NET)
    with pytest.raises(ValueError), dy2lab.watch_conversions() as reports:
        module.build_model()[0](module.paddle.randn([6, 5]))
    assert (reports[0].verdict, reports[0].findings) == ("not-compared", ())
    assert "The eager function fails" in reports[0].notes[0]


def test_inputs_can_be_any_iterable(write_model):
    module = write_model("\ndef double(x):\n    return x * 2\n", "builtin")
    calls = ((module.paddle.ones([size]),) for size in (2, 3))
    assert {step.call for step in dy2lab.debug(module.double, inputs=calls).steps} == {0, 1}
    with pytest.raises(dy2lab.Dy2labError, match="more than 1000 calls"):
        dy2lab.debug(module.double, inputs=iter(lambda: (1,), None))
