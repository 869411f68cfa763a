"""Failures whose error states the cause, or whose cause is in the environment and not in the model."""

from __future__ import annotations

from ...base.causes import Cause
from ...recording.run import Failure
from .. import advice
from ..context import DiagnosisContext, Explanation
from ..paddle_conventions import PaddleError


def explain_environment(context: DiagnosisContext) -> Explanation | None:
    """Explain a failure that the path of a source file or a flag of Paddle causes."""
    failure, framework = context.failure, context.target_context.framework
    if not (failure and framework.is_paddle):
        return None
    # Python represents each byte of a path that it cannot decode with a lone surrogate.
    files = (frame.file for frame in (*failure.frames, context.target_context.definition))
    invalid_file = next((file for file in files if file.encode(errors="replace").decode() != file), None)
    if invalid_file and failure.error_type in ("TypeError", "UnicodeEncodeError") and _names_call_stack(failure):
        message = (
            f"The file path {invalid_file!r} is not valid UTF-8, and Paddle cannot store it in an op's call stack."
        )
        return Explanation(Cause.FILE_PATH, message, advice.RENAME_FILE)
    if PaddleError.MIXED_IR.matches_failure(failure) and not framework.api.framework.use_pir_api():
        message = (
            f"`FLAGS_enable_pir_api=0` selects the old program format, which this op of {framework.title} does not "
            "support."
        )
        return Explanation(Cause.UNSUPPORTED_API, message, advice.ENABLE_PIR, next(reversed(failure.frames), None))
    return None


def _names_call_stack(failure: Failure) -> bool:
    return PaddleError.CALL_STACK.matches_failure(failure) or failure.error_type == "UnicodeEncodeError"


def explain_self_describing_error(context: DiagnosisContext) -> Explanation | None:
    """Explain an error of Paddle that only one kind of fault raises."""
    failure = context.failure if context.fails_at_root else None
    if PaddleError.CONTEXT_ATTRIBUTE.matches_failure(failure):
        message = "Once converted, the `ctx` of a `PyLayer` cannot hold a tensor as an attribute."
        return Explanation(Cause.UNSUPPORTED_API, message, advice.SAVE_FOR_BACKWARD)
    return explain_missing_gradient_op(failure)


def explain_missing_gradient_op(failure: Failure | None) -> Explanation | None:
    """Explain a `failure` to differentiate an op, usually the gradient op that a second derivative needs."""
    if not PaddleError.MISSING_GRADIENT_OP.matches_failure(failure):
        return None
    message = "The backward pass needs a derivative of an op of this line that Paddle does not have for programs."
    return Explanation(Cause.GRADIENT, message, advice.USE_DIFFERENTIABLE_OPS)


def explain_branch_types(context: DiagnosisContext) -> Explanation | None:
    """Explain Paddle's error for paths with different types, when the recording does not show the variable."""
    if not (context.fails_at_root and PaddleError.BRANCH_TYPES.matches_failure(context.failure)):
        return None
    message = "A variable has different types on the paths through this data-dependent branch or loop."
    return Explanation(Cause.BRANCH_MISMATCH, message, advice.ASSIGN_ON_EVERY_PATH)
