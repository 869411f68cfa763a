"""The fixes that the rules suggest. Each is a `str.format` template, and a test follows it and gets "match"."""

# Python values and layer state
PASS_VALUE_AS_TENSOR = "Compute the value outside the function, and pass it in as a tensor."
USE_RANDOM_OP = "Use a random op of Paddle, such as `paddle.rand` or `paddle.randint`, which runs in each call."
KEEP_STATE_IN_BUFFER = "Keep `{name}` in a buffer of a fixed shape (`register_buffer`), and update it with tensor ops."
PASS_STATE = "Pass the state in as an argument, and return its new value."
COMPUTE_IN_EACH_CALL = "Do not cache the tensor: compute it in each call."
CREATE_IN_CONSTRUCTOR = "Create it in `__init__`."
CLONE_OLD_VALUE = "Use a copy of the old value: `{name}.clone()`."
USE_LOOP_TENSOR = "Keep the changing value in a local tensor that the loop updates."
SET_MODE_BEFORE_CONVERSION = "Set the mode before converting, and do not change it in `forward`."
PASS_FLAG = "Pass the flag as an argument in every call, so that each value gets its own program."

# Data of tensors
COMPUTE_WITH_TENSORS = (
    "Compute with Paddle's functions on the tensor, and convert to NumPy or Python after the converted call."
)
CONVERT_ARRAY = "Make it a tensor first: `paddle.to_tensor({name})`."
ACCEPT_GRAPH_VALUE = "Use `paddle.is_tensor`, or accept `paddle.pir.Value` too."
REMOVE_TYPE_TEST = "Remove the test, and keep the code for the type that the value has eagerly."

# Dynamic dimensions and dtypes
READ_SIZE_AT_RUN_TIME = "Read the size with `paddle.shape(x)`, and use it only in Paddle's functions."
AVOID_SIZE = "Use a form that needs no size, such as `-1` in `reshape`, `mean` or adaptive pooling."
FIX_DIMENSION = "Give that dimension a fixed size in `input_spec`."
COMPARE_SIZES = "Compare the shapes as tensors: `paddle.any(paddle.shape(a) != paddle.shape(b))`."
CHECK_ONLY_EAGERLY = "Run the check only eagerly: `if paddle.in_dynamic_mode() and ...`."
USE_INTEGER_ARITHMETIC = (
    "Use integer arithmetic: `size * 7 // 10` for `int(size * 0.7)`, and `(size + 6) // 7` for `ceil(size / 7)`."
)
KEEP_WIDE_TENSOR = "Keep it a tensor of the wider dtype: remove `float()` or `int()`."
WIDEN_SCALAR = 'Make each scalar a tensor of the same dtype: `paddle.full([], value, "{dtype}")`.'
CAST_RESULT = 'Cast the result explicitly: `.astype("{dtype}")`.'
CAST_INPUT = "Cast this op's input to {dtype} first."
DISABLE_AUTO_CAST = "Pass `enable=False` to `auto_cast` on this device."
ADD_MARGIN = "If either result is acceptable, nothing needs to change. Otherwise add a margin to the comparison."

# In-place writes
ASSIGN_NEW_TENSOR = "Compute a new tensor and assign it: `y = y + x`."
WRITE_TO_BASE = "Write to the tensor that is read later, with one subscript: `x[i, j] = v`."
COPY_VIEW = "Take the view of a copy, as in `x.clone()[1:]`."
COPY_ARGUMENT = "Copy it first: `{name} = {name}.clone()`."
MAKE_CONTIGUOUS = "Write to a contiguous copy: `{name} = {name}.clone()`."
USE_ASSIGN = "Use `paddle.assign(value, {name})`."

# Branches, loops and containers
ASSIGN_ON_EVERY_PATH = "Assign a tensor of the same dtype and shape on every path."
ASSIGN_BEFORE_HEADER = "Assign `{name}` a tensor of the same dtype and shape before the branch or loop."
RETURN_ON_EVERY_PATH = "Return the same number of tensors, with the same dtypes and shapes, on every path."
USE_INSIDE_BRANCHES = "Use `{name}` inside each branch, so that the branches produce only tensors."
USE_NEW_VARIABLE = "Assign the tensor to a new variable, so that `{name}` has one type."
APPEND_AND_STACK = "Start with an empty list, `append` to it, and pass it directly to `paddle.stack`."
USE_ONE_LIST_PER_TYPE = "Use a separate list for each dtype and shape, and append single tensors."
REPLACE_CONTAINER = "Replace the container with tensors, such as a running sum, a mask or a selection with `where`."
RETURN_TO_CALLER = "Return the value, and let the caller assign it."
COPY_CONTAINER = "Make the change in a copy, such as `dict(batch)`, and return what the caller needs."
STACK_TENSOR_ARRAY = "Use `paddle.stack({name})`, and compute on the result."

# Syntax
JOIN_COMPARISONS = "Join two comparisons with `and`."
EXPAND_MEMBERSHIP = "Compare with each item, and join the comparisons with `or` or `and`."
USE_TENSOR_EXTREMES = "Use `paddle.maximum`, `paddle.minimum`, `paddle.clip` or `paddle.sort`."
USE_TENSOR_QUANTIFIER = "Stack the conditions and use `paddle.{name}`."
USE_IF_STATEMENT = "Use `if` and `elif`."
SELECT_WITH_WHERE = "Select the value with `paddle.where`."
NEST_CONDITIONS = "Nest two `if` statements."
ASSIGN_SEPARATELY = "Assign it in a separate statement."
COMPARE_EXPLICITLY = "Write `{name} > 0`, which keeps the eager result, or `{name} != 0`."
REPLACE_LOOP_ELSE = "Remove the `else` clause, and test its condition after the loop."
USE_ASSERT = "Use `assert`."
SKIP_WITH_FLAG = "Remove the `{keyword}`: keep the condition in a tensor, and skip the remaining work with an `if`."
START_WITH_TENSOR_CONDITION = "Initialize the variables of the condition as tensors, before the loop."
TAKE_FIRST_ITEM = "Take the first item without a loop, such as `list(items)[0]`."
TEST_INSTEAD_OF_CATCHING = "Test for the condition with tensor ops, instead of catching the exception."
PASS_ITEMS = "Pass its items, and create the `{name}` inside the converted function."
INLINE_DECORATOR = "Move the decorator's logic into the function."
NAME_PARAMETERS = "Name the wrapper's parameters, or convert a plain function that calls this one."
DEFINE_CLASS_OUTSIDE = "Define the class outside the function."
DEFINE_ATTRIBUTE = "Define `{name}` in `__init__`, for example as None."
EXCLUDE_FROM_CONVERSION = "Call it from a function that is marked with `paddle.jit.not_to_static`."
INDENT_LINES = "Indent every line of the function, including those in its strings."
RETURN_PLAIN_CONTAINER = "Return a list or a dict of tensors, and build the object after the converted call."
RETURN_LIST = "Return a list."

# APIs, arguments and the environment
REPLACE_API = "Build the same result from other ops."
ALIGN_MODE_BRANCHES = "Compute the same result eagerly and once converted, or remove the test of the mode."
CAST_TO_ACCEPTED_DTYPE = "Cast the operands to a dtype that the error lists."
SAVE_FOR_BACKWARD = "Keep the tensor with `ctx.save_for_backward`, and read it with `ctx.saved_tensor`."
PASS_EAGER_TENSOR = "Pass `{name}` to this function as an argument, for example as a loop variable."
REMOVE_PROGRAM_GUARD = "Remove the `program_guard`."
USE_NON_NEGATIVE_AXIS = "Pass a non-negative axis."
PASS_PLAIN_ARGUMENTS = "Pass tensors, numbers, strings, and lists or dicts of those."
RENAME_FILE = "Rename the file and its directories, so that the path is valid UTF-8."
ENABLE_PIR = "Remove the setting `FLAGS_enable_pir_api=0`."
INCREASE_TIMEOUT = "If the run needs more time, increase `timeout`."
CONVERT_RESULT = "Convert it after the call, if the caller needs that type."

# Gradients
DETACH_RESULT = "Stop the gradient explicitly with `.detach()`."
DETACH_INSTEAD_OF_FLAG = "Use `.detach()` in place of setting `stop_gradient`."
STORE_DETACHED = "Store the tensor with `.detach()`."
UNROLL_LOOP = "Give the loop a Python int as its bound, so that it is unrolled."
ENABLE_TRAIN_MODE = "Call `train()` on the outermost layer. Its sub-layers can stay in eval mode."
FREEZE_UNUSED_TENSOR = "Set `stop_gradient` on the unused tensor, or decide the branch outside the converted function."
WRAP_DIFFERENTIATING_FUNCTION = (
    "Wrap the function that calls `paddle.grad`, instead of the model that it differentiates."
)
USE_DIFFERENTIABLE_OPS = (
    "Build the same result from ops that have this derivative, such as `x * sigmoid(x)` for `silu`."
)
CHANGE_GRADIENTS_OUTSIDE = "Change gradients outside the converted function."
USE_DYNAMIC_SPEC = "Pass an `input_spec` with `None` for each size that varies, so that one program serves every batch."
USE_DENSE_GRADIENT = "Pass `sparse=False`, so that the eager and the converted model train alike."
