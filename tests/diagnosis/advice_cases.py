"""For each fix in `advice.py`, a faulty program that gets it, and the edit that follows it."""

from typing import NamedTuple

# The fixes that a case of the fault corpus follows, in its `_fixed` counterpart or in its verified patch.
FOLLOWED_BY_COUNTERPART = {
    "affinity_matcher": "USE_NON_NEGATIVE_AXIS",
    "balanced_tasks": "DETACH_RESULT",
    "banned_tokens": "WRITE_TO_BASE",
    "channel_gate": "AVOID_SIZE",
    "contrast_normalizer": "COMPUTE_WITH_TENSORS",
    "day_night_enhancer": "USE_INSIDE_BRANCHES",
    "detection_filter": "ASSIGN_ON_EVERY_PATH",
    "divergence_guard": "USE_ASSERT",
    "early_exit_net": "SKIP_WITH_FLAG",
    "ensemble_vote": "ASSIGN_NEW_TENSOR",
    "equilibrium_cell": "UNROLL_LOOP",
    "event_encoder": "KEEP_WIDE_TENSOR",
    "exposure_corrector": "JOIN_COMPARISONS",
    "feature_pyramid_pick": "REPLACE_LOOP_ELSE",
    "flow_likelihood": "REPLACE_API",
    "greedy_generator": "USE_ONE_LIST_PER_TYPE",
    "keypoint_head": "READ_SIZE_AT_RUN_TIME",
    "label_palette": "CAST_INPUT",
    "late_freeze": "DETACH_INSTEAD_OF_FLAG",
    "motion_detector": "CLONE_OLD_VALUE",
    "nearest_template": "ASSIGN_BEFORE_HEADER",
    "robust_fit": "SELECT_WITH_WHERE",
    "rollout_scorer": "REMOVE_TYPE_TEST",
    "safe_whitening": "TEST_INSTEAD_OF_CATCHING",
    "sensor_fusion": "REPLACE_CONTAINER",
    "shared_depth_encoder": "APPEND_AND_STACK",
    "silence_skipper": "RETURN_ON_EVERY_PATH",
    "stop_tokens": "EXPAND_MEMBERSHIP",
    "tabular_net": "CREATE_IN_CONSTRUCTOR",
    "time_masker": "USE_RANDOM_OP",
    "warmup_gate": "KEEP_STATE_IN_BUFFER",
    "weighted_regressor": "ACCEPT_GRAPH_VALUE",
}
FOLLOWED_BY_PATCH = {"gear_selector": "USE_IF_STATEMENT", "ledger_day": "WIDEN_SCALAR", "skip_merge": "COMPARE_SIZES"}


class AdviceCase(NamedTuple):
    """`source` defines the target `f`, and may redefine `x` or set `options` for `debug`. `# <-` marks the finding."""

    advice: str
    cause: str
    source: str
    replacements: dict[str, str]  # the edit that follows the advice


LAYER = """
class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(3, 3)
        {}
    def forward(self, x):
        {}
f = Net()
"""


def format_layer(constructor, *forward_lines, footer=""):
    """Return the source of a layer `f` with a sub-layer `fc`."""
    return LAYER.format(constructor, "\n        ".join(forward_lines)) + footer


def format_function(*lines, header="", footer=""):
    """Return the source of a function `f(x)`."""
    return f"\n{header}\ndef f(x):\n    " + "\n    ".join(lines) + f"\n{footer}"


GRAD = "x.stop_gradient = False\noptions = {'grad': True}"
DYNAMIC = "options = {'input_spec': [InputSpec([None])]}"

CASES = [
    AdviceCase(
        "PASS_VALUE_AS_TENSOR",
        "frozen-value",
        format_function("return x * (time.time_ns() % 1000003)  # <-", header="import time"),
        {"(time.time_ns() % 1000003)": "now", "f(x):": "f(x, now):", "import time": "options = {'inputs': [(x, x)]}"},
    ),
    AdviceCase(
        "USE_RANDOM_OP",
        "frozen-value",
        format_function("return x + random.randint(1, 1000)  # <-", header="import random"),
        {"random.randint(1, 1000)": "paddle.randint(1, 1001, []).astype('float32')"},
    ),
    AdviceCase(
        "PASS_STATE",
        "frozen-value",
        format_layer(
            "self.step = 0", "self.step += 1  # <-", "return x * self.step", footer="options = {'mode': 'export'}"
        ),
        {
            "self, x)": "self, x, step)",
            "self.step += 1": "step = step + x",
            "self.step\n": "step, step\n",
            "{'mode'": "{'inputs': [(x, x)], 'mode'",
        },
    ),
    AdviceCase(
        "COMPUTE_IN_EACH_CALL",
        "frozen-value",
        format_function(
            "return x * get_scale(1)",
            header="from functools import lru_cache as memoize\n@memoize\n"
            "def get_scale(n):  # <-\n    return paddle.ones([n])",
            footer="options = {'inputs': [(x,), (x[:2],)]}",
        ),
        {"@memoize\n": ""},
    ),
    AdviceCase(
        "USE_LOOP_TENSOR",
        "layer-state",
        format_layer(
            "self.count = 0",
            "pass",
            "while x.sum() < 20:",
            "    self.count += 1  # <-",
            "    x = x + self.count",
            "return x",
        ),
        {"pass": "count = paddle.zeros([])", "self.count += 1": "count += 1", "+ self.count": "+ count"},
    ),
    AdviceCase(
        "SET_MODE_BEFORE_CONVERSION",
        "mode-switch",
        format_layer("self.drop = nn.Dropout(0.9)", "y = self.drop(x)  # <-", "self.drop.eval()", "return y"),
        {"self.drop.eval()": "pass", "f = Net()": "f = Net()\nf.drop.eval()"},
    ),
    AdviceCase(
        "PASS_FLAG",
        "mode-switch",
        format_layer(
            "self.doubles = False",
            "if doubles is not None:",
            "    self.doubles = doubles",
            "if self.doubles:  # <-",
            "    x = x * 2",
            "return x + 1",
            footer="options = {'inputs': [(x, None), (x, True), (x, None)]}",
        ).replace("self, x)", "self, x, doubles)"),
        {"(x, None), (x, True), (x, None)": "(x, False), (x, True), (x, True)"},
    ),
    AdviceCase(
        "CONVERT_ARRAY",
        "host-read",
        format_function("return weights * x  # <-", header="weights = np.ones(3, 'float32')"),
        {"weights * x": "paddle.to_tensor(weights) * x"},
    ),
    AdviceCase(
        "FIX_DIMENSION",
        "dynamic-dim",
        format_function("return nn.functional.avg_pool1d(x[None, None], x.shape[0])  # <-", footer=DYNAMIC),
        {"[None]": "[3]"},
    ),
    AdviceCase(
        "CHECK_ONLY_EAGERLY",
        "dynamic-dim",
        format_function(
            "y = x * 2", "if y.shape != [x.shape[0]]:  # <-", "    raise ValueError", "return y", footer=DYNAMIC
        ),
        {"if y": "if paddle.in_dynamic_mode() and y"},
    ),
    AdviceCase(
        "USE_INTEGER_ARITHMETIC",
        "dtype",
        format_function(
            "ratio = x.shape[0] / 7  # <-",
            "count = paddle.ceil(paddle.to_tensor(ratio, dtype='float32'))",
            "return x.sum() / count",
            footer=f"x = paddle.ones([168])\n{DYNAMIC}",
        ),
        {"x.shape[0] / 7": "(x.shape[0] + 6) // 7"},
    ),
    AdviceCase(
        "CAST_RESULT",
        "dtype",
        format_function("return paddle.to_tensor(int(x[2]))  # <-"),
        {"int(x[2]))": "int(x[2])).astype('int64')"},
    ),
    AdviceCase(
        "DISABLE_AUTO_CAST",
        "dtype",
        format_function(
            "with paddle.amp.auto_cast(dtype='bfloat16'):",
            "    y = conv(x)  # <-",
            "return y",
            header="conv, x = nn.Conv1D(4, 4, 3), paddle.randn([2, 4, 16])",
        ),
        {"dtype='bfloat16'": "enable=False, dtype='bfloat16'"},
    ),
    AdviceCase(
        "ADD_MARGIN",
        "near-tie",
        format_function(
            "total = sum_rows(x)",
            "above = total > bound  # <-",
            "return above",
            header="x = paddle.rand([50, 64]) + 1\nbound = x.sum(1)\n"
            "def sum_rows(x):\n    return (x if paddle.in_dynamic_mode() else x.flip(1)).sum(1)",
            footer="options = {'inputs': [(x, bound)]}",
        ).replace("f(x):", "f(x, bound):"),
        {"> bound": "> bound + 0.01"},
    ),
    AdviceCase(
        "COPY_VIEW",
        "aliasing",
        format_layer(
            "self.register_buffer('taps', paddle.zeros([4]))",
            "kept = self.taps[3:]",
            "self.taps = paddle.concat([kept, x])  # <-",
            "return self.taps * 2",
        ),
        {"taps[3:]": "taps.clone()[3:]"},
    ),
    AdviceCase(
        "COPY_ARGUMENT",
        "aliasing",
        format_function("pass", "if x.sum() < 0:", "    x = x + 1", "return paddle.tanh(x / 20)"),
        {"pass": "x = x.clone()"},
    ),
    AdviceCase(
        "MAKE_CONTIGUOUS",
        "unsupported-api",
        format_function("y = (x * 1).t()", "y[[0, 2]] = 0  # <-", "return y", footer="x = paddle.rand([4, 3])"),
        {".t()": ".t()\n    y = y.clone()"},
    ),
    AdviceCase(
        "USE_ASSIGN",
        "unsupported-api",
        format_layer(
            "pass",
            "with paddle.no_grad():",
            "    for weight in self.fc.parameters():",
            "        weight.set_value(weight * 0.5 + 1)  # <-",
            "return self.fc(x)",
        ),
        {"weight.set_value(weight * 0.5 + 1)": "paddle.assign(weight * 0.5 + 1, weight)"},
    ),
    AdviceCase(
        "USE_NEW_VARIABLE",
        "branch-mismatch",
        format_function(
            "rows = []",
            "for row in x:",
            "    rows.append(row * 2)",
            "if x.sum() < 0:  # <-",
            "    return x",
            "rows = paddle.stack(rows)",
            "return rows",
            footer="x = paddle.ones([2, 3])\noptions = {'input_spec': [InputSpec([None, 3])]}",
        ),
        {"rows = paddle": "stacked = paddle", "return rows": "return stacked"},
    ),
    AdviceCase(
        "USE_ONE_LIST_PER_TYPE",
        "container",
        format_function(
            "items, indices = [], []",
            "for _ in range(x.argmax()):",
            "    items.append(x * 2)",
            "    items.append(x.argsort())  # <-",
            "return items.pop()",
        ),
        {
            "items, indices = [], []": "items, indices = [], paddle.tensor.create_array('int64')",
            "items.append(x.arg": "indices.append(x.arg",
            "items.pop": "indices.pop",
        },
    ),
    AdviceCase(
        "RETURN_TO_CALLER",
        "layer-state",
        format_layer("self.cached = None", "self.cached = x * 2  # <-", "return x + 1"),
        {"self.cached = x * 2": "cached = x * 2", "x + 1": "x + 1, cached"},
    ),
    AdviceCase(
        "COPY_CONTAINER",
        "container",
        format_function("pass", "x['sum'] = x['a'] + 1  # <-", "return x['sum'] * 2", footer="x = {'a': x}"),
        {"pass": "x = dict(x)"},
    ),
    AdviceCase(
        "STACK_TENSOR_ARRAY",
        "hang",
        format_function(
            "items = [x]",
            "if x.sum() > 0:",
            "    items.append(x * 2)",
            "return sum(items)  # <-",
            footer="options = {'timeout': 2}",
        ),
        {"sum(items)": "paddle.stack(items).sum(0)", "'timeout': 2": ""},
    ),
    AdviceCase(
        "USE_TENSOR_EXTREMES",
        "unsupported-syntax",
        format_function("return x / max(x.sum(), 1.0) * min(2, 3)  # <-"),
        {"max(x.sum(), 1.0)": "paddle.clip(x.sum(), min=1.0)"},
    ),
    AdviceCase(
        "USE_TENSOR_QUANTIFIER",
        "unsupported-syntax",
        format_function("if any(x[i] > 3 for i in range(3)):  # <-", "    x = x * 2", "return x + 1"),
        {"any(x[i] > 3 for i in range(3))": "paddle.any(paddle.stack([x[i] > 3 for i in range(3)]))"},
    ),
    AdviceCase(
        "NEST_CONDITIONS",
        "unsupported-syntax",
        format_function(
            "index = x.argmax() + 1",
            "y = x + 1",
            "if index < 3 and paddle.index_select(x, index.reshape([1])) > 0:  # <-",
            "    y = y * 2",
            "return y",
        ),
        {" and paddle": ":\n        if paddle", "    y = y * 2": "        y = y * 2"},
    ),
    AdviceCase(
        "ASSIGN_SEPARATELY",
        "unsupported-syntax",
        format_function("while (n := x.sum()) < 20:  # <-", "    x = x + 1", "return x + n"),
        {"while (n := x.sum())": "n = x.sum()\n    while n", "x + 1": "x + 1\n        n = x.sum()"},
    ),
    AdviceCase(
        "COMPARE_EXPLICITLY",
        "unsupported-syntax",
        format_function("balance = -x.sum()", "if balance:  # <-", "    balance = balance + 10", "return balance"),
        {"if balance": "if balance > 0"},
    ),
    AdviceCase(
        "SKIP_WITH_FLAG",
        "unsupported-syntax",
        format_function(
            "done = paddle.full([], False, 'bool')",
            "states = [x]",
            "for _ in range(3):",
            "    x = x * 2",
            "    if paddle.stack(states).sum() + x.sum() > 20:  # <-",
            "        break",
            "return x",
        ),
        {
            "    x = x * 2": "    if not done:\n            x = x * 2",
            "if paddle.stack": "done = paddle.stack",
            ":  # <-\n            break": "",
        },
    ),
    AdviceCase(
        "START_WITH_TENSOR_CONDITION",
        "unsupported-syntax",
        format_function(
            "done = False", "while not done:", "    x = x * 2", "    done = x.sum() > 20  # <-", "return x"
        ),
        {"done = False": "done = paddle.full([], False, 'bool')"},
    ),
    AdviceCase(
        "TAKE_FIRST_ITEM",
        "unsupported-syntax",
        format_function("for scale in SCALES.values():", "    return x * scale  # <-", header="SCALES = {'a': 2.0}"),
        {"for scale in SCALES.values():\n    ": "scale = list(SCALES.values())[0]\n"},
    ),
    AdviceCase(
        "PASS_ITEMS",
        "unsupported-syntax",
        format_function(
            "return x.first * 2  # <-",
            header="import collections\nPair = collections.namedtuple('Pair', 'first second')\nx = Pair(x, x)",
        ),
        {"x = Pair(x, x)": "x = (x, x)", "x.first": "Pair(*x).first"},
    ),
    AdviceCase(
        "INLINE_DECORATOR",
        "unsupported-syntax",
        "\ndef build():\n    def doubled(function):\n        function.factor = 2\n        return function\n"
        "    @doubled  # <-\n    def add_one(x):\n        return x + 1\n    return add_one\n"
        "inner = build()\ndef f(x):\n    return inner(x) * inner.factor\n",
        {"    @doubled  # <-\n": "", "x + 1": "(x + 1) * 2", " * inner.factor": ""},
    ),
    AdviceCase(
        "NAME_PARAMETERS",
        "unsupported-syntax",
        format_function(
            "return x * x",
            header="import functools\ndef halved(function):\n    @functools.wraps(function)\n"
            "    def wrapper(*args):  # <-\n        return function(*args) / 2\n    return wrapper\n@halved",
        ),
        {"wrapper(*args)": "wrapper(x)", "function(*args)": "function(x)"},
    ),
    AdviceCase(
        "DEFINE_CLASS_OUTSIDE",
        "unsupported-syntax",
        format_function(
            "@dataclasses.dataclass",
            "class Box:  # <-",
            "    value: object",
            "return Box(x * 2).value",
            header="import dataclasses",
        ),
        {
            "def f(x):\n    @dataclasses.dataclass\n    class Box:  # <-\n        value: object": (
                "@dataclasses.dataclass\nclass Box:\n    value: object\ndef f(x):"
            )
        },
    ),
    AdviceCase(
        "DEFINE_ATTRIBUTE",
        "unsupported-syntax",
        format_layer(
            "self.is_fast = False",
            "if self.is_fast:",
            "    if self.engine:  # <-",
            "        return self.engine(x)",
            "return x * 3",
        ),
        {"is_fast = False": "is_fast, self.engine = False, None"},
    ),
    AdviceCase(
        "EXCLUDE_FROM_CONVERSION",
        "unsupported-syntax",
        format_function("return x * random.Random(0).randrange(5, 9)  # <-", header="import random"),
        {
            "random.Random(0).randrange(5, 9)": "get_scale()",
            "import random": "import random\n@paddle.jit.not_to_static\n"
            "def get_scale():\n    return random.Random(0).randrange(5, 9)",
        },
    ),
    AdviceCase(
        "INDENT_LINES",
        "unsupported-syntax",
        format_layer("pass", '"""\nScale x.  # <-', '"""', "return x * 2"),
        {"\nScale": "\n        Scale"},
    ),
    AdviceCase(
        "RETURN_PLAIN_CONTAINER",
        "unsupported-syntax",
        format_function("return types.SimpleNamespace(y=x * 2)  # <-", header="import types"),
        {"types.SimpleNamespace": "dict"},
    ),
    AdviceCase(
        "RETURN_LIST",
        "unsupported-syntax",
        format_function("return (x * scale for scale in (1, 2))  # <-"),
        {"(x * scale for scale in (1, 2))": "[x * scale for scale in (1, 2)]"},
    ),
    AdviceCase(
        "ALIGN_MODE_BRANCHES",
        "unsupported-api",
        format_function("if paddle.in_dynamic_mode():  # <-", "    return x * 2", "return x + 2"),
        {"x + 2": "x + x"},
    ),
    AdviceCase(
        "CAST_TO_ACCEPTED_DTYPE",
        "unsupported-api",
        format_function("return paddle.isin(x > 1, x > 3)  # <-"),
        {"x > 1, x > 3": "(x > 1).astype('int32'), (x > 3).astype('int32')"},
    ),
    AdviceCase(
        "SAVE_FOR_BACKWARD",
        "unsupported-api",
        format_function(
            "return Square.apply(x)",
            header="class Square(paddle.autograd.PyLayer):\n    @staticmethod\n    def forward(ctx, x):\n"
            "        ctx.x = x  # <-\n        return x * x\n    @staticmethod\n    def backward(ctx, grad):\n"
            "        return grad * 2 * ctx.x",
            footer=GRAD,
        ),
        {"ctx.x = x": "ctx.save_for_backward(x)", "* ctx.x": "* ctx.saved_tensor()[0]"},
    ),
    AdviceCase(
        "PASS_EAGER_TENSOR",
        "crash",
        format_function(
            "return paddle.static.nn.while_loop(lambda y, _: y.sum() < 20, advance, [x * 1, x * 1])[0]",
            header="DRIFT = x * 1\ndef advance(y, drift):\n    step = DRIFT * 0.5  # <-\n    return y + step, drift",
        ),
        {"DRIFT * 0.5": "drift * 0.5", "x * 1]": "DRIFT * 1]"},
    ),
    AdviceCase(
        "REMOVE_PROGRAM_GUARD",
        "crash",
        format_layer(
            "pass",
            "x = self.fc(x)",
            "with paddle.static.program_guard(paddle.static.Program()):  # <-",
            "    mask = paddle.greater_than(x, paddle.zeros_like(x))",
            "return x * mask.astype('float32')",
        ),
        {"with paddle.static.program_guard(paddle.static.Program()):  # <-\n            ": ""},
    ),
    AdviceCase(
        "PASS_PLAIN_ARGUMENTS",
        "spec-mismatch",
        "\ndef f(x, scales):  # <-\n    return x * max(scales)\noptions = {'inputs': [(x, bytearray([1, 2]))]}",
        {"bytearray([1, 2])": "[1, 2]"},
    ),
    AdviceCase(
        "CONVERT_RESULT",
        "result-type",
        format_function("return x.sum().item()  # <-"),
        {".item()": ""},
    ),
    AdviceCase(
        "STORE_DETACHED",
        "gradient",
        format_layer(
            "self.last = None",
            "self.last = self.fc(x).tanh()",
            "return self.last * x",
            footer="f(x).sum().backward()\noptions = {'grad': True}",
        ),
        {
            "self.last = self.fc(x).tanh()": "y = self.fc(x).tanh()\n        self.last = y.detach()",
            "self.last * x": "y * x",
        },
    ),
    AdviceCase(
        "CLONE_OLD_VALUE",
        "gradient",
        format_layer(
            "self.state = paddle.ones([3])",
            "y = (x + self.fc(self.state)).tanh()",
            "self.state = y.detach()  # <-",
            "return y.sum()",
            footer="options = {'grad': True}",
        ),
        {"fc(self.state)": "fc(self.state.clone())"},
    ),
    AdviceCase(
        "ENABLE_TRAIN_MODE",
        "gradient",
        format_layer("pass", "return self.fc(x)", footer="f.eval()\noptions = {'grad': True}"),
        {"f.eval()": "f.train()\nf.fc.eval()"},
    ),
    AdviceCase(
        "FREEZE_UNUSED_TENSOR",
        "gradient",
        format_layer(
            "pass", "y = x.tanh()", "if x.sum() < 0:  # <-", "    y = y + self.fc(x)", "return y.sum()", footer=GRAD
        ),
        {"pass": "self.fc.weight.stop_gradient = self.fc.bias.stop_gradient = True"},
    ),
    AdviceCase(
        "WRAP_DIFFERENTIATING_FUNCTION",
        "gradient",
        format_function(
            "(slope,) = paddle.grad(net(x), x, create_graph=True)  # <-",
            "return slope.square().sum()",
            header="net = nn.Sequential(nn.Linear(3, 3), nn.Tanh())\npaddle.jit.to_static(net, full_graph=True)",
            footer=GRAD,
        ),
        {"paddle.jit.to_static(net, full_graph=True)": "@paddle.jit.to_static(full_graph=True)"},
    ),
    AdviceCase(
        "USE_DIFFERENTIABLE_OPS",
        "gradient",
        format_function(
            "y = nn.functional.silu(x)  # <-",
            "(slope,) = paddle.grad(y, x, create_graph=True)",
            "return slope.square().sum()",
            footer=GRAD,
        ),
        {"nn.functional.silu(x)": "x * nn.functional.sigmoid(x)"},
    ),
    AdviceCase(
        "CHANGE_GRADIENTS_OUTSIDE",
        "gradient",
        format_layer("pass", "self.fc.clear_gradients()", "return self.fc(x)", footer="options = {'grad': True}"),
        {"self.fc.clear_gradients()": "pass"},
    ),
    AdviceCase(
        "USE_DYNAMIC_SPEC",
        "gradient",
        format_layer(
            "pass", "return self.fc(x)", footer="options = {'grad': True, 'inputs': [(x[None],), (x.tile([2, 1]),)]}"
        ),
        {"'grad': True": "'grad': True, 'input_spec': [InputSpec([None, 3])]"},
    ),
    AdviceCase(
        "USE_DENSE_GRADIENT",
        "gradient",
        format_layer(
            "self.table = nn.Embedding(5, 2, sparse=True)",
            "return self.table(x.astype('int64'))  # <-",
            footer="options = {'grad': True}",
        ),
        {"sparse=True": "sparse=False"},
    ),
]
